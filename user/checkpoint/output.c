#include "checkpoint/output.h"

#include "replay/replay.h"
#include "session/fields.h"

struct output {
    struct session_writer *writer;
    const struct catalog *catalog;
    struct session_reader *reader;
    uint64_t time;
    struct defined_ids defined;
    GArray *ids[ID_SPACE_COUNT]; /* the new one, by the reader's; or 0 */
    GArray *undefined;           /* scratch space of define_stack() */
};

struct output *output_new(struct session_writer *writer, const struct catalog *catalog,
                          struct session_reader *reader)
{
    struct output *output = g_new(struct output, 1);
    *output = (struct output){writer, catalog, reader, .defined = NO_IDS_DEFINED,
                              .undefined = SLOTS_NEW(uint32_t)};
    for (enum id_space space = 0; space < ID_SPACE_COUNT; space++)
        output->ids[space] = SLOTS_NEW(uint32_t);
    for (uint32_t root = 0; root < STACK_FIRST_ID; root++)
        *SLOT(output->ids[ID_STACK], uint32_t, root) = root;
    return output;
}

void output_free(struct output *output)
{
    for (enum id_space space = 0; space < ID_SPACE_COUNT; space++)
        g_array_unref(output->ids[space]);
    g_array_unref(output->undefined);
    g_free(output);
}

static uint32_t known_id(const struct output *output, enum id_space space, uint32_t id)
{
    return *SLOT(output->ids[space], uint32_t, id);
}

bool output_has(const struct output *output, enum id_space space, uint32_t id)
{
    return known_id(output, space, id);
}

static uint32_t new_id(struct output *output, enum id_space space, uint32_t id)
{
    return *SLOT(output->ids[space], uint32_t, id) = ++output->defined.last[space];
}

static void put(struct output *output, struct record record)
{
    record.time = output->time;
    session_writer_append(output->writer, &record);
}

static uint32_t define_module(struct output *output, uint32_t id)
{
    if (!id || known_id(output, ID_MODULE, id))
        return known_id(output, ID_MODULE, id);
    const struct catalog_module *module = catalog_module(output->catalog, id);
    uint32_t own = new_id(output, ID_MODULE, id);
    put(output, (struct record){RECORD_MODULE,
                                .module = {own, module->path, module->build_id, module->has_go}});
    return own;
}

static uint32_t define_frame(struct output *output, uint32_t id)
{
    if (known_id(output, ID_FRAME, id))
        return known_id(output, ID_FRAME, id);
    const struct frame *frame = catalog_frame(output->catalog, id);
    uint32_t module = define_module(output, frame->module), own = new_id(output, ID_FRAME, id);
    put(output, (struct record){RECORD_FRAME, .frame = {own, frame->kind, module, frame->address}});
    if (frame->location_count)
        put(output,
            (struct record){RECORD_SYMBOL,
                            .symbol = {own, frame->location_count,
                                       catalog_location(output->catalog, frame->first_location)}});
    return own;
}

static uint32_t define_stack(struct output *output, uint32_t id)
{
    GArray *undefined = output->undefined;
    for (; id && !known_id(output, ID_STACK, id); id = catalog_stack(output->catalog, id)->caller)
        g_array_append_val(undefined, id);
    uint32_t own = known_id(output, ID_STACK, id);
    for (; undefined->len; g_array_set_size(undefined, undefined->len - 1)) {
        id = g_array_index(undefined, uint32_t, undefined->len - 1);
        uint32_t caller = own;
        uint32_t frame = define_frame(output, catalog_stack(output->catalog, id)->frame);
        own = new_id(output, ID_STACK, id);
        put(output, (struct record){RECORD_STACK, .stack = {own, caller, frame}});
    }
    return own;
}

static uint32_t define_string(struct output *output, uint32_t id)
{
    if (known_id(output, ID_STRING, id))
        return known_id(output, ID_STRING, id);
    uint32_t own = new_id(output, ID_STRING, id);
    put(output, (struct record){RECORD_STRING, .string = {own, catalog_text(output->catalog, id)}});
    return own;
}

static uint32_t own_id(void *output, enum id_space space, uint32_t id)
{
    switch (space) {
    case ID_MODULE:
        return define_module(output, id);
    case ID_FRAME:
        return define_frame(output, id);
    case ID_STACK:
        return define_stack(output, id);
    case ID_STRING:
        return define_string(output, id);
    default:
        return known_id(output, space, id);
    }
}

/* In the order of their ids, and each space before those that use it, so that ranges stay long. */
void output_begin(struct output *output)
{
    static const enum id_space SPACES[] = {ID_STRING, ID_MODULE, ID_FRAME, ID_STACK};
    for (size_t k = 0; k < G_N_ELEMENTS(SPACES); k++) {
        g_autoptr(GArray) ranges = session_reader_ids_in_use(output->reader, SPACES[k]);
        for (guint i = 0; i < ranges->len; i++) {
            const struct id_range_record *range = &g_array_index(ranges, struct id_range_record, i);
            for (uint32_t offset = 0; offset < range->count; offset++)
                own_id(output, SPACES[k], range->first_own + offset);
        }
    }
}

bool output_write(struct output *output, struct record record)
{
    output->time = MAX(output->time, record.time);
    if (record.kind == RECORD_IMAGE_START)
        new_id(output, ID_IMAGE, record.image_start.id);
    if (record.kind == RECORD_LEDGER && known_id(output, ID_IMAGE, record.ledger.image))
        new_id(output, ID_LEDGER, record.ledger.id);
    if (!fields_map_ids(&record, own_id, output))
        return false;
    put(output, record);
    return true;
}

static void put_kept_ids(struct output *output, enum id_space space)
{
    g_autoptr(GArray) ranges = session_reader_ids_in_use(output->reader, space);
    struct id_range_record run = {0};
    for (guint i = 0; i < ranges->len; i++) {
        const struct id_range_record *range = &g_array_index(ranges, struct id_range_record, i);
        for (uint32_t offset = 0; offset < range->count; offset++) {
            uint32_t id = range->first + offset;
            uint32_t own = known_id(output, space, range->first_own + offset);
            if (!own)
                continue;
            if (id != run.first + run.count || own != run.first_own + run.count) {
                if (run.count)
                    put(output, (struct record){RECORD_KEPT_IDS, .kept_ids = run});
                run = (struct id_range_record){space, id, 0, own};
            }
            run.count++;
        }
    }
    if (run.count)
        put(output, (struct record){RECORD_KEPT_IDS, .kept_ids = run});
}

void output_end(struct output *output)
{
    for (enum id_space space = 0; space < ID_SPACE_COUNT; space++)
        put_kept_ids(output, space);
    put(output, (struct record){.kind = RECORD_END});
}
