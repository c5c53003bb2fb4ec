#include "replay/catalog.h"

#include <string.h>

#include "base/units.h"
#include "session/layers.h"

static GArray *array_with_blanks(size_t element_size, guint blanks)
{
    return g_array_set_size(g_array_new(FALSE, TRUE, element_size), blanks);
}

void catalog_init(struct catalog *catalog)
{
    *catalog = (struct catalog){
        .strings = g_string_chunk_new(1 << 16),
        .info = g_hash_table_new(g_str_hash, g_str_equal),
        .images = array_with_blanks(sizeof(struct image), 1),
        .modules = array_with_blanks(sizeof(struct catalog_module), 0),
        .frames = array_with_blanks(sizeof(struct frame), 1),
        .stacks = array_with_blanks(sizeof(struct stack_node), STACK_FIRST_ID),
        .locations = array_with_blanks(sizeof(struct source_location), 0),
        .texts = array_with_blanks(sizeof(const char *), 0),
        .notes = array_with_blanks(sizeof(struct note), 0),
        .note_texts = g_hash_table_new(NULL, NULL),
        .pids = g_hash_table_new(NULL, NULL),
    };
    g_array_append_vals(catalog->modules, &(struct catalog_module){"", "", "", false}, 1);
    g_array_append_vals(catalog->texts, &(const char *){""}, 1);
    for (enum stack_root root = 0; root < STACK_FIRST_ID; root++)
        g_array_index(catalog->stacks, struct stack_node, root).root = root;
}

void catalog_clear(struct catalog *catalog)
{
    GArray *arrays[] = {catalog->images,    catalog->modules, catalog->frames, catalog->stacks,
                        catalog->locations, catalog->notes,   catalog->texts};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_array_unref(arrays[i]);
    g_hash_table_unref(catalog->info);
    g_hash_table_unref(catalog->note_texts);
    g_hash_table_unref(catalog->pids);
    g_string_chunk_free(catalog->strings);
}

static char *keep(struct catalog *catalog, const char *text)
{
    return g_string_chunk_insert_const(catalog->strings, text);
}

static void add_image(struct catalog *catalog, const struct image_start_record *start,
                      uint64_t time)
{
    struct image image = {
        .id = start->id,
        .pid = start->pid,
        .place = start->place,
        .origin = start->origin,
        .name = keep(catalog, start->name),
        .path = keep(catalog, start->path),
        .start_time = time,
        .end_time = UINT64_MAX,
        .shutdown_time = UINT64_MAX,
        .end_reason = IMAGE_LEFT,
    };
    g_array_append_val(catalog->images, image);
    /* The child of a vfork has no image of its own until it executes one. */
    bool new_pid = g_hash_table_add(catalog->pids, GUINT_TO_POINTER(start->pid));
    bool is_new = new_pid || start->origin != IMAGE_EXECUTED;
    if (time >= catalog->checkpoint.end_time)
        catalog->process_count += is_new;
    else
        catalog->unlisted_processes -= is_new && catalog->unlisted_processes;
}

static void end_image(struct catalog *catalog, const struct image_end_record *end, uint64_t time)
{
    struct image *image = &g_array_index(catalog->images, struct image, end->id);
    image->end_time = time;
    image->end_reason = end->end_reason;
    image->status = end->status;
}

static void add_module(struct catalog *catalog, const struct module_record *record)
{
    const char *path = keep(catalog, record->path), *slash = strrchr(path, '/');
    struct catalog_module module = {path, slash ? slash + 1 : path, keep(catalog, record->build_id),
                                    record->has_go};
    g_array_append_val(catalog->modules, module);
}

static void add_frame(struct catalog *catalog, const struct frame_record *record)
{
    struct frame frame = {record->kind, record->module, record->address, 0, 0};
    g_array_append_val(catalog->frames, frame);
    catalog->has_python |= frame.kind == FRAME_PYTHON;
}

static void add_stack(struct catalog *catalog, const struct stack_record *record)
{
    struct stack_node node = {record->caller, record->frame,
                              catalog_stack(catalog, record->caller)->root};
    g_array_append_val(catalog->stacks, node);
}

void catalog_name_frame(struct catalog *catalog, const struct symbol_record *symbol)
{
    struct frame *frame = &g_array_index(catalog->frames, struct frame, symbol->frame);
    frame->first_location = catalog->locations->len;
    frame->location_count = symbol->count;
    for (uint32_t i = 0; i < symbol->count; i++) {
        const struct source_location *given = &symbol->locations[i];
        struct source_location kept = {keep(catalog, given->function), keep(catalog, given->file),
                                       given->line};
        g_array_append_val(catalog->locations, kept);
    }
}

static void add_note(struct catalog *catalog, const struct note_record *record)
{
    struct note note = {record->kind, keep(catalog, record->text)};
    if (g_hash_table_add(catalog->note_texts, (char *)note.text) ||
        !catalog_has_note(catalog, note.kind))
        g_array_append_val(catalog->notes, note);
}

static void add_checkpoint(struct catalog *catalog, const struct checkpoint_record *checkpoint)
{
    catalog->checkpoint = *checkpoint;
    catalog->process_count = catalog->unlisted_processes = checkpoint->processes;
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text,
                    "Events are kept from %.1f s on. Live blocks, totals, peaks and a coarse "
                    "timeline cover the whole run%s.",
                    (double)checkpoint->end_time / NS_PER_SECOND,
                    checkpoint->processes > 1
                        ? ", but few of the processes that ended before then are listed"
                        : "");
    if (checkpoint->steps)
        g_string_append_printf(text, " Step 1 here is step %s of the run.",
                               COUNT_TEXT((uint64_t)checkpoint->steps + 1));
    if (checkpoint->lost_events)
        g_string_append_printf(text,
                               " Of the earlier events, %s were lost, so some older blocks may be "
                               "missing, or may have been freed.",
                               COUNT_TEXT(checkpoint->lost_events));
    add_note(catalog, &(struct note_record){NOTE_REMARK, 0, text->str});
}

void catalog_feed(struct catalog *catalog, const struct record *record)
{
    switch (record->kind) {
    case RECORD_INFO:
        g_hash_table_insert(catalog->info, keep(catalog, record->info.key),
                            keep(catalog, record->info.value));
        break;
    case RECORD_NOTE:
        add_note(catalog, &record->note);
        break;
    case RECORD_CHECKPOINT:
        add_checkpoint(catalog, &record->checkpoint);
        break;
    case RECORD_LOSS:
        catalog->lost_events += record->loss.count;
        break;
    case RECORD_IMAGE_START:
        add_image(catalog, &record->image_start, record->time);
        break;
    case RECORD_IMAGE_END:
        end_image(catalog, &record->image_end, record->time);
        break;
    case RECORD_SHUTDOWN:
        g_array_index(catalog->images, struct image, record->shutdown.image).shutdown_time =
            record->time;
        break;
    case RECORD_PAUSE:
        g_array_index(catalog->images, struct image, record->pause.image).is_paused =
            record->pause.is_paused;
        catalog->has_paused |= record->pause.is_paused;
        break;
    case RECORD_MODULE:
        add_module(catalog, &record->module);
        break;
    case RECORD_FRAME:
        add_frame(catalog, &record->frame);
        break;
    case RECORD_SYMBOL:
        catalog_name_frame(catalog, &record->symbol);
        break;
    case RECORD_STACK:
        add_stack(catalog, &record->stack);
        break;
    case RECORD_STRING:
        g_array_append_vals(catalog->texts, &(const char *){keep(catalog, record->string.text)}, 1);
        break;
    default:
        break;
    }
}

const char *catalog_info(const struct catalog *catalog, const char *key)
{
    return g_hash_table_lookup(catalog->info, key);
}

uint64_t catalog_info_number(const struct catalog *catalog, const char *key)
{
    const char *text = catalog_info(catalog, key);
    return text ? g_ascii_strtoull(text, NULL, 10) : 0;
}

uint64_t catalog_page_bytes(const struct catalog *catalog)
{
    return catalog_info_number(catalog, INFO_PAGE_SIZE) ?: 4096;
}

unsigned catalog_layers(const struct catalog *catalog)
{
    const char *names = catalog_info(catalog, INFO_LAYERS);
    unsigned layers;
    return names && layers_parse(names, &layers, NULL) ? layers : ALL_LAYERS;
}

bool catalog_has_note(const struct catalog *catalog, enum note_kind kind)
{
    for (guint i = 0; i < catalog->notes->len; i++)
        if (catalog_note(catalog, i)->kind == kind)
            return true;
    return false;
}

bool catalog_has_gap(const struct catalog *catalog)
{
    return catalog_has_note(catalog, NOTE_GAP) || catalog_has_note(catalog, NOTE_NO_ALLOCATOR);
}

const char *catalog_frame_function(const struct catalog *catalog, const struct frame *frame)
{
    if (!frame->location_count)
        return "";
    return catalog_location(catalog, frame->first_location + frame->location_count - 1)->function;
}
