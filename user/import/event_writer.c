#include "import/event_writer.h"

#include "base/address_map.h"
#include "session/layers.h"

#define UNKNOWN_PROCESS "[unknown]"

struct event_writer {
    struct session_writer *session;
    GHashTable *strings, *devices; /* to ids, by the pointer of a text */
    GHashTable *images_by_pid;     /* the latest of each */
    GHashTable *images_by_number;  /* as the file numbers them, which differs if rows are gone */
    struct address_map *ledgers;
    uint32_t last_image;
    uint32_t snapshot_image; /* of the latest heap snapshot, whose process may have a later one */
};

struct event_writer *event_writer_new(struct session_writer *session)
{
    struct event_writer *writer = g_new(struct event_writer, 1);
    *writer = (struct event_writer){
        .session = session,
        .strings = g_hash_table_new(NULL, NULL),
        .devices = g_hash_table_new(g_str_hash, g_str_equal),
        .images_by_pid = g_hash_table_new(NULL, NULL),
        .images_by_number = g_hash_table_new(NULL, NULL),
        .ledgers = address_map_new(sizeof(uint32_t)),
    };
    return writer;
}

void event_writer_free(struct event_writer *writer)
{
    g_hash_table_unref(writer->strings);
    g_hash_table_unref(writer->devices);
    g_hash_table_unref(writer->images_by_pid);
    g_hash_table_unref(writer->images_by_number);
    address_map_free(writer->ledgers);
    g_free(writer);
}

static uint32_t find(GHashTable *ids, uint32_t number)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(ids, GUINT_TO_POINTER(number)));
}

static uint32_t number_text(GHashTable *ids, const char *text, bool *added)
{
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(ids, text));
    *added = !id;
    if (*added) {
        id = g_hash_table_size(ids) + 1;
        g_hash_table_insert(ids, (char *)text, GUINT_TO_POINTER(id));
    }
    return id;
}

static uint32_t string_id(struct event_writer *writer, const char *text)
{
    bool added = false;
    uint32_t id = text ? number_text(writer->strings, text, &added) : 0;
    if (added)
        session_writer_append(writer->session,
                              &(struct record){RECORD_STRING, .string = {id, text}});
    return id;
}

static uint32_t start_image(struct event_writer *writer, const struct imported_event *event,
                            struct image_start_record start)
{
    void *id = GUINT_TO_POINTER(++writer->last_image);
    start.parent = find(writer->images_by_number, start.parent);
    if (start.id)
        g_hash_table_insert(writer->images_by_number, GUINT_TO_POINTER(start.id), id);
    g_hash_table_insert(writer->images_by_pid, GUINT_TO_POINTER(event->pid), id);
    start.id = writer->last_image;
    start.pid = event->pid;
    session_writer_append(writer->session, &(struct record){RECORD_IMAGE_START, event->record.time,
                                                            .image_start = start});
    return start.id;
}

static uint32_t image_id(struct event_writer *writer, const struct imported_event *event)
{
    static const struct image_start_record UNKNOWN = {
        .name = UNKNOWN_PROCESS, .path = "", .command_line = ""};
    if (record_belongs_to_snapshot(event->record.kind) && writer->snapshot_image)
        return writer->snapshot_image;
    return find(writer->images_by_pid, event->pid) ?: start_image(writer, event, UNKNOWN);
}

static uint32_t ledger_id(struct event_writer *writer, const struct imported_event *event,
                          enum layer layer, const char *device_name)
{
    struct ledger_record ledger = {
        .image = image_id(writer, event),
        .layer = layer < LAYER_COUNT ? layer : LAYER_DEVICE,
        .device = device_name ?: HOST_DEVICE,
    };
    bool added;
    uint32_t device = number_text(writer->devices, ledger.device, &added);
    uint64_t key = (uint64_t)ledger.image << 32 | (device * LAYER_COUNT + ledger.layer);
    uint32_t *id = address_map_insert(writer->ledgers, key, &added);
    if (added) {
        *id = ledger.id = address_map_count(writer->ledgers);
        session_writer_append(
            writer->session, &(struct record){RECORD_LEDGER, event->record.time, .ledger = ledger});
    }
    return *id;
}

static void set_id(struct event_writer *writer, const struct imported_event *event,
                   const struct event_field *field, struct record *record)
{
    const char *no_text = field->value ? "" : NULL;
    if (field->role == ROLE_IMAGE)
        event_field_set(field, record, image_id(writer, event));
    else if (field->role == ROLE_LEDGER ||
             (field->role == ROLE_OPTIONAL_LEDGER && event->layer < LAYER_COUNT))
        event_field_set(field, record, ledger_id(writer, event, event->layer, event->device));
    else if (field->role == ROLE_CAUSE_LEDGER && event->cause_layer < LAYER_COUNT)
        event_field_set(field, record, ledger_id(writer, event, event->cause_layer, NULL));
    else if (field->role == ROLE_NAME)
        event_field_set(field, record, string_id(writer, event->name ?: no_text));
    else if (field->role == ROLE_DEVICE)
        event_field_set(field, record, string_id(writer, event->device));
    else if (field->role == ROLE_STRING)
        event_field_set(field, record, string_id(writer, event->string ?: no_text));
}

void event_writer_put(struct event_writer *writer, const struct imported_event *event)
{
    struct record record = event->record;
    if (record.kind == RECORD_IMAGE_START) {
        start_image(writer, event, record.image_start);
        return;
    }
    if (record.kind == RECORD_HEAP_SNAPSHOT)
        writer->snapshot_image = find(writer->images_by_number, record.heap_snapshot.image);
    for (const struct event_field *field = event->form->fields; field->role; field++)
        set_id(writer, event, field, &record);
    if (record.kind == RECORD_IMAGE_END)
        record.image_end.id =
            find(writer->images_by_number, event->record.image_end.id) ?: record.image_end.id;
    if (record.kind != RECORD_LEDGER && record.kind != RECORD_END)
        session_writer_append(writer->session, &record);
}
