#include "output/export/event_rows.h"

#include <inttypes.h>
#include <string.h>

#include "base/address_map.h"
#include "base/log.h"
#include "base/range_map.h"
#include "import/escape.h"
#include "output/export/caveats.h"
#include "output/export/stack_writer.h"
#include "replay/late_symbols.h"
#include "replay/load.h"
#include "session/layers.h"

#define RECORDS_PER_PROGRESS 16384

struct event_rows {
    struct session_reader *reader;
    struct catalog catalog;              /* of the whole session */
    struct replay *replay;               /* up to the current row */
    struct address_map *latest_launches; /* by process and thread: a name */
    const char *ending;                  /* why the session ends early, until that is told */
    bool is_running;
    unsigned left_out;  /* 1 << layer for those that were recorded */
    const char *layers; /* the names of the others */
    GQueue omissions;   /* the notes on what is left out, until they are told */
    struct mark_window window;
    struct record_place place;
    uint64_t read_count;
    bool snapshot_in_window; /* the latest heap snapshot is */
    uint64_t count;
    uint32_t snapshot_image; /* of the latest heap snapshot */
    GString *texts[EVENT_COLUMN_COUNT];
    const char *cells[EVENT_COLUMN_COUNT];
    char **spelt_frames;
};

static void choose_layers(struct event_rows *rows, unsigned chosen)
{
    unsigned recorded = catalog_layers(&rows->catalog);
    rows->left_out = recorded & ~chosen;
    if (!rows->left_out)
        return;
    g_autofree char *kept = layers_format(recorded & chosen);
    g_autofree char *left_out = layers_format(rows->left_out);
    g_autofree char *note = g_strdup_printf(
        "The CSV or database leaves out these layers, which its session has: %s.", left_out);
    rows->layers = g_string_chunk_insert(rows->catalog.strings, kept);
    g_queue_push_tail(&rows->omissions, g_string_chunk_insert(rows->catalog.strings, note));
}

static void note_extent(struct event_rows *rows, uint64_t session_end)
{
    g_autoptr(GPtrArray) caveats = g_ptr_array_new_with_free_func(g_free);
    caveats_add_extent(caveats, &rows->catalog, rows->window.times, session_end);
    caveats_log(caveats);
    for (guint i = 0; i < caveats->len; i++)
        g_queue_push_tail(&rows->omissions,
                          g_string_chunk_insert(rows->catalog.strings, caveats->pdata[i]));
}

struct event_rows *event_rows_open(const struct export_request *request, GError **error)
{
    const char *session = request->session;
    struct session_reader *reader = replay_open(session, error);
    if (!reader)
        return NULL;
    OWNED(event_rows) *rows = g_new0(struct event_rows, 1);
    rows->reader = reader;
    rows->replay = replay_new(WHOLE_SESSION);
    rows->latest_launches = address_map_new(sizeof(uint32_t));
    for (size_t i = 0; i < EVENT_COLUMN_COUNT; i++)
        rows->texts[i] = g_string_new(NULL);
    catalog_init(&rows->catalog);
    uint64_t end = 0;
    for (const struct record *record; (record = session_reader_next(reader)); end = record->time)
        catalog_feed(&rows->catalog, record);
    rows->window = request->window;
    late_symbols_add(&rows->catalog, request->symbol_paths);
    choose_layers(rows, request->choice.layers);
    rows->spelt_frames = g_new0(char *, rows->catalog.frames->len);
    if (!window_check_kept(rows->window.times, &rows->catalog.checkpoint, error))
        return NULL;
    note_extent(rows, end);

    const char *detail = NULL;
    enum session_state state = session_reader_state(reader, &detail);
    rows->is_running = state == SESSION_RUNNING;
    if (state != SESSION_WHOLE && detail) {
        rows->ending = g_string_chunk_insert(rows->catalog.strings, detail);
        (rows->is_running ? log_info : log_warning)("%s: %s", session, detail);
    }
    session_reader_rewind(reader);
    return g_steal_pointer(&rows);
}

void event_rows_free(struct event_rows *rows)
{
    for (size_t i = 0; i < EVENT_COLUMN_COUNT; i++)
        g_string_free(rows->texts[i], TRUE);
    for (guint id = 0; id < rows->catalog.frames->len; id++)
        g_free(rows->spelt_frames[id]);
    g_free(rows->spelt_frames);
    g_queue_clear(&rows->omissions);
    address_map_free(rows->latest_launches);
    replay_free(rows->replay);
    catalog_clear(&rows->catalog);
    session_reader_free(rows->reader);
    g_free(rows);
}

static void append_number(GString *text, uint64_t number)
{
    char digits[sizeof "18446744073709551615"];
    g_string_append_len(text, digits, snprintf(digits, sizeof digits, "%" PRIu64, number));
}

static void put_number(struct event_rows *rows, enum event_column column, uint64_t number)
{
    append_number(g_string_truncate(rows->texts[column], 0), number);
    rows->cells[column] = rows->texts[column]->str;
}

static void put_text(struct event_rows *rows, enum event_column column, const char *text)
{
    escape_append(g_string_truncate(rows->texts[column], 0), text, "");
    rows->cells[column] = rows->texts[column]->str;
}

static void put_string(struct event_rows *rows, enum event_column column, uint32_t id)
{
    if (id)
        put_text(rows, column, catalog_text(&rows->catalog, id));
}

/* Returns the cell, for the value to be appended. */
static GString *attribute(struct event_rows *rows, const char *key)
{
    GString *attr = rows->texts[EVENT_ATTR];
    g_string_append_c(attr, attr->len ? ',' : '{');
    return g_string_append_c(g_string_append(attr, key), ':');
}

static void put_address(struct event_rows *rows, uint64_t address)
{
    char text[sizeof "0x0123456789abcdef"];
    snprintf(text, sizeof text, "0x%016" PRIx64, address);
    rows->cells[EVENT_PTR] = g_string_assign(rows->texts[EVENT_PTR], text)->str;
    g_string_append(attribute(rows, "addr"), text);
}

static void put_stack(struct event_rows *rows, uint32_t id)
{
    GString *python = g_string_truncate(rows->texts[EVENT_PYTHON_STACK], 0);
    GString *native = g_string_truncate(rows->texts[EVENT_C_STACK], 0);
    stack_text_append(&rows->catalog, id, rows->spelt_frames, python, native);
    rows->cells[EVENT_PYTHON_STACK] = python->len ? python->str : NULL;
    rows->cells[EVENT_C_STACK] = native->len ? native->str : NULL;
}

static void put_cause_stack(struct event_rows *rows, uint32_t id)
{
    g_autoptr(GString) python = g_string_new(NULL), native = g_string_new(NULL);
    stack_text_append(&rows->catalog, id, rows->spelt_frames, python, native);
    if (python->len)
        escape_append(attribute(rows, CAUSE_PYTHON_STACK), python->str, ATTR_SEPARATORS);
    if (native->len)
        escape_append(attribute(rows, CAUSE_C_STACK), native->str, ATTR_SEPARATORS);
}

static void put_process(struct event_rows *rows, uint32_t image)
{
    put_number(rows, EVENT_PID, catalog_image(&rows->catalog, image)->pid);
}

static void put_field(struct event_rows *rows, const struct event_field *field,
                      const struct record *record)
{
    uint64_t value = event_field_get(field, record);
    switch (field->role) {
    case ROLE_PID:
        put_number(rows, EVENT_PID, value);
        break;
    case ROLE_IMAGE:
        put_process(rows, value);
        break;
    case ROLE_THREAD:
        put_number(rows, EVENT_THREAD, value);
        break;
    case ROLE_STACK:
        put_stack(rows, value);
        break;
    case ROLE_CAUSE_STACK:
        put_cause_stack(rows, value);
        break;
    case ROLE_CAUSE_LEDGER:
        if (value)
            g_string_append(attribute(rows, field->key),
                            event_layer_type(replay_ledger(rows->replay, value)->layer));
        break;
    case ROLE_NAME:
        put_string(rows, EVENT_NAME, value);
        break;
    case ROLE_NAME_TEXT:
        put_text(rows, EVENT_NAME, *event_field_text(field, record));
        break;
    case ROLE_DEVICE:
        put_string(rows, EVENT_DEVICE, value);
        break;
    case ROLE_ADDRESS:
        put_address(rows, value);
        break;
    case ROLE_SIZE:
    case ROLE_NUMBER:
        if (value || field->role == ROLE_SIZE)
            append_number(attribute(rows, field->key), value);
        break;
    case ROLE_FLAG:
        if (value & field->value)
            g_string_append(attribute(rows, field->key), "true");
        break;
    case ROLE_WORD:
        g_string_append(attribute(rows, field->key), field->words[value]);
        break;
    case ROLE_TEXT:
        escape_append(attribute(rows, field->key), *event_field_text(field, record),
                      ATTR_SEPARATORS);
        break;
    case ROLE_STRING:
        if (value || record->kind != RECORD_MEM_ACCESS)
            escape_append(attribute(rows, field->key), catalog_text(&rows->catalog, value),
                          ATTR_SEPARATORS);
        break;
    default:
        break;
    }
}

static void put_ledger(struct event_rows *rows, const struct ledger *ledger)
{
    put_process(rows, ledger->image);
    put_text(rows, EVENT_DEVICE, ledger->device);
    if (rows->cells[EVENT_TYPE]) {
        g_string_append(attribute(rows, "type"), event_layer_type(ledger->layer));
        return;
    }
    rows->cells[EVENT_TYPE] = event_layer_type(ledger->layer);
    if (ledger->layer != LAYER_POOL)
        return;
    if (ledger->reserved_bytes)
        append_number(attribute(rows, "total"), ledger->reserved_bytes);
    else
        g_string_append(attribute(rows, "total"), NO_VALUE);
    append_number(attribute(rows, "used"), ledger->figures.live.bytes);
}

static void put_pools(struct event_rows *rows, uint32_t image)
{
    uint64_t reserved = 0, allocated = 0;
    for (const struct ledger *ledger = replay_first_ledger(rows->replay, image); ledger;
         ledger = ledger->next_of_image) {
        reserved += ledger->reserved_bytes;
        allocated += ledger->layer == LAYER_POOL ? ledger->figures.live.bytes : 0;
    }
    append_number(attribute(rows, "reserved"), reserved);
    append_number(attribute(rows, "allocated"), allocated);
}

static void follow_launch(struct event_rows *rows, const struct launch_record *launch)
{
    bool added;
    uint64_t key = (uint64_t)launch->image << 32 | launch->thread;
    *(uint32_t *)address_map_insert(rows->latest_launches, key, &added) = launch->name;
}

/* An access is named after the launch that makes it. */
static void put_launch_name(struct event_rows *rows, const struct access_record *access)
{
    uint64_t image = replay_ledger(rows->replay, access->ledger)->image;
    const uint32_t *name = address_map_find(rows->latest_launches, image << 32 | access->thread);
    put_string(rows, EVENT_NAME, name ? *name : 0);
}

/* Or NULL. */
static const struct ledger *ledger_of(const struct event_rows *rows, const struct event_form *form,
                                      const struct record *record)
{
    uint32_t id = 0;
    for (const struct event_field *field = form->fields; field->role; field++)
        if (field->role == ROLE_LEDGER || field->role == ROLE_OPTIONAL_LEDGER)
            id = event_field_get(field, record);
    return id ? replay_ledger(rows->replay, id) : NULL;
}

/* Heap snapshots go with the heap. */
static bool is_left_out(const struct event_rows *rows, const struct event_form *form,
                        const struct record *record)
{
    if (!rows->left_out)
        return false;
    if (record_belongs_to_snapshot(record->kind) ||
        (record->kind == RECORD_INFO && !strcmp(record->info.key, INFO_SNAPSHOTS)))
        return rows->left_out & 1U << LAYER_HEAP;
    const struct ledger *ledger = ledger_of(rows, form, record);
    return ledger && rows->left_out & 1U << ledger->layer;
}

static void put_row(struct event_rows *rows, const struct event_form *form,
                    const struct record *record)
{
    GString *attr = g_string_truncate(rows->texts[EVENT_ATTR], 0);
    memset(rows->cells, 0, sizeof rows->cells);
    rows->cells[EVENT_EVENT] = form->event;
    rows->cells[EVENT_TYPE] = form->type;
    put_number(rows, EVENT_ID, ++rows->count);
    put_number(rows, EVENT_TIME, MIN(record->time, rows->window.times.to));
    if (record->kind == RECORD_HEAP_SNAPSHOT)
        rows->snapshot_image = record->heap_snapshot.image;
    if (record_belongs_to_snapshot(record->kind))
        put_process(rows, rows->snapshot_image);
    for (const struct event_field *field = form->fields; field->role; field++)
        put_field(rows, field, record);
    const struct ledger *ledger = ledger_of(rows, form, record);
    if (ledger)
        put_ledger(rows, ledger);
    if (record->kind == RECORD_SNAPSHOT)
        put_pools(rows, record->snapshot.image);
    if (record->kind == RECORD_ACCESS)
        put_launch_name(rows, &record->access);
    if (attr->len)
        rows->cells[EVENT_ATTR] = g_string_append_c(attr, '}')->str;
}

/* Or NULL. */
static const struct block *released_block(const struct event_rows *rows,
                                          const struct release_record *release)
{
    const struct ledger *ledger = replay_ledger(rows->replay, release->ledger);
    const struct range *range =
        ledger->ranges ? range_map_next(ledger->ranges, release->address) : NULL;
    return range ? range->value : ledger_block(ledger, release->address);
}

/* Before the replay takes it. What describes the session or its processes is wanted outside too. */
static bool is_wanted(struct event_rows *rows, const struct record *record)
{
    struct window window = rows->window.times;
    if (record->kind == RECORD_HEAP_SNAPSHOT)
        rows->snapshot_in_window =
            record->heap_snapshot.time >= window.from && record->heap_snapshot.time <= window.to;
    if (record_belongs_to_snapshot(record->kind))
        return rows->snapshot_in_window;
    switch (record->kind) {
    case RECORD_INFO:
    case RECORD_NOTE:
    case RECORD_LOSS:
    case RECORD_END:
        return true;
    case RECORD_IMAGE_START:
    case RECORD_IMAGE_END:
    case RECORD_SHUTDOWN:
    case RECORD_LEDGER:
    case RECORD_PAUSE:
    case RECORD_RESERVE:
        return record->time <= window.to;
    case RECORD_RELEASE: {
        const struct block *block = window.from ? released_block(rows, &record->release) : NULL;
        return (block ? block->time : record->time) >= window.from && record->time <= window.to;
    }
    default:
        return record->time >= window.from && record->time <= window.to;
    }
}

/* Returns whether it is wanted. A release also gets the size of its block. */
static bool take_stored_record(struct event_rows *rows, struct record *record)
{
    uint64_t time = record->time;
    record->time = mark_window_time(&rows->window, &rows->place, time);
    if (rows->left_out && record->kind == RECORD_INFO && !strcmp(record->info.key, INFO_LAYERS))
        record->info.value = rows->layers;
    const struct release_record *release = &record->release;
    const struct block *block =
        record->kind == RECORD_RELEASE
            ? ledger_block(replay_ledger(rows->replay, release->ledger), release->address)
            : NULL;
    if (block)
        record->release.size = block->size;
    if (record->kind == RECORD_LAUNCH)
        follow_launch(rows, &record->launch);
    bool wanted = is_wanted(rows, record);
    /* The events after a shutdown are exported too, and need their blocks. */
    if (record->kind != RECORD_SHUTDOWN)
        replay_feed(rows->replay, record);
    record->time = time;
    return wanted;
}

static bool take_record(struct event_rows *rows, struct record *record)
{
    if (rows->omissions.length) {
        *record = (struct record){RECORD_NOTE,
                                  .note = {NOTE_REMARK, 0, g_queue_pop_head(&rows->omissions)}};
        return true;
    }
    for (const struct record *next; (next = session_reader_next(rows->reader));) {
        if (rows->read_count++ % RECORDS_PER_PROGRESS == 0)
            log_progress("writing events: %.0f%%", 100 * session_reader_progress(rows->reader));
        *record = *next;
        if (take_stored_record(rows, record))
            return true;
    }
    *record = (struct record){
        RECORD_NOTE, rows->replay->time,
        .note = {rows->is_running ? NOTE_REMARK : NOTE_GAP, 0, g_steal_pointer(&rows->ending)}};
    return record->note.text;
}

const char *const *event_rows_next(struct event_rows *rows)
{
    for (struct record record; take_record(rows, &record);) {
        const struct event_form *form = event_form_of(&record);
        bool is_stray = record_belongs_to_snapshot(record.kind) &&
                        record.kind != RECORD_HEAP_SNAPSHOT && !rows->snapshot_image;
        if (!form || is_stray || is_left_out(rows, form, &record))
            continue;
        put_row(rows, form, &record);
        return rows->cells;
    }
    return NULL;
}
