#include "import/event_list.h"

#include <inttypes.h>
#include <string.h>

#include "base/name_set.h"
#include "base/units.h"
#include "import/cell_number.h"
#include "import/escape.h"
#include "import/sheet.h"
#include "session/layers.h"

/* They are all held, to be sorted. */
#define MAX_EVENTS 10000000
#define MAX_ATTRIBUTES 64
/* A spreadsheet keeps 15 digits, and fills up a time since 1970 with zeros. */
#define EPOCH_TIME_GRAIN 10000
#define NO_LAYER "is no kind of memory, such as HAL, PTA or HOST"
#define ROUNDED "has been rounded, as spreadsheets do to long numbers"

struct parser {
    struct event_list *list;
    struct stack_reader *stacks;
    char *zero_filled_time; /* the first one, while all are so */
    /* Of the current row. */
    struct sheet_row *row;
    struct imported_event event;
    struct {
        char *key, *value;
    } attributes[MAX_ATTRIBUTES];
    size_t attribute_count;
};

/* Free it. */
static char *describe(const struct parser *parser, enum event_column column, const char *value,
                      const char *problem)
{
    if (!*value)
        return g_strdup_printf("row %u, column %s: there is no value", parser->row->number,
                               EVENT_COLUMNS[column]);
    g_autofree char *whole = g_utf8_make_valid(value, (gssize)strnlen(value, 60));
    return g_strdup_printf("row %u, column %s: '%s' %s", parser->row->number, EVENT_COLUMNS[column],
                           whole, problem);
}

static bool refuse(const struct parser *parser, enum event_column column, const char *value,
                   const char *problem, GError **error)
{
    g_autofree char *text = describe(parser, column, value, problem);
    return failure(error, "%s; mend it, or use the file as it was first written", text);
}

static void note_flaw(struct parser *parser, enum flaw flaw, enum event_column column,
                      const char *problem)
{
    if (!parser->list->flaws[flaw])
        parser->list->flaws[flaw] = describe(parser, column, parser->row->cells[column], problem);
}

static const char *keep_text(struct parser *parser, char *text)
{
    return text && *text ? g_string_chunk_insert_const(parser->list->texts, escape_undo(text))
                         : NULL;
}

static const char *keep_cell(struct parser *parser, enum event_column column)
{
    return keep_text(parser, escape_skip_apostrophe(parser->row->cells[column]));
}

static bool split_attributes(struct parser *parser, GError **error)
{
    char *rest = parser->row->cells[EVENT_ATTR];
    parser->attribute_count = 0;
    if (!*rest)
        return true;
    if (*rest != '{' || !g_str_has_suffix(rest, "}"))
        return refuse(parser, EVENT_ATTR, rest, "is not of the form {key:value,...}", error);
    rest[strlen(rest) - 1] = '\0';
    rest++;
    for (char *value; (value = strsep(&rest, ","));) {
        char *key = strsep(&value, ":");
        if (!value)
            continue;
        if (parser->attribute_count == MAX_ATTRIBUTES)
            return refuse(parser, EVENT_ATTR, key,
                          "comes after " G_STRINGIFY(MAX_ATTRIBUTES) " keys, which is the limit",
                          error);
        parser->attributes[parser->attribute_count].key = g_strstrip(key);
        parser->attributes[parser->attribute_count++].value = g_strstrip(value);
    }
    return true;
}

static char *attribute(const struct parser *parser, const char *key)
{
    for (size_t i = 0; i < parser->attribute_count; i++)
        if (!g_ascii_strcasecmp(parser->attributes[i].key, key))
            return parser->attributes[i].value;
    return NULL;
}

static bool has_flag(const struct parser *parser, const char *key)
{
    return !g_ascii_strcasecmp(attribute(parser, key) ?: "", "true");
}

static bool read_exact(const struct parser *parser, enum event_column column, const char *text,
                       size_t size, uint64_t *value, GError **error)
{
    struct cell_number number;
    if (!cell_number_parse(text, &number))
        return refuse(parser, column, text, "is not a whole number", error);
    *value = number.value;
    if (number.grain > 1)
        return refuse(parser, column, text, ROUNDED, error);
    return size == sizeof(uint64_t) || *value <= UINT32_MAX ||
           refuse(parser, column, text, "is too large", error);
}

static bool read_column(const struct parser *parser, enum event_column column, size_t size,
                        uint64_t *value, GError **error)
{
    return read_exact(parser, column, parser->row->cells[column], size, value, error);
}

static bool read_time(struct parser *parser, GError **error)
{
    struct event_list *list = parser->list;
    const char *text = parser->row->cells[EVENT_TIME];
    struct cell_number time;
    if (!cell_number_parse(text, &time))
        return refuse(parser, EVENT_TIME, text, "is not a whole number", error);
    parser->event.record.time = time.value;
    parser->event.time_is_rounded = time.grain > 1;
    if (time.grain > 1) {
        note_flaw(parser, FLAW_TIME, EVENT_TIME, ROUNDED);
        list->time_grain = MIN(list->time_grain ?: UINT64_MAX, time.grain);
    }
    if (time.value < EPOCH_TIMES_START || time.value % EPOCH_TIME_GRAIN)
        g_clear_pointer(&parser->zero_filled_time, g_free);
    else if (!list->events->len)
        parser->zero_filled_time = describe(parser, EVENT_TIME, text, ROUNDED);
    return true;
}

/* Attr repeats the address as text, which no spreadsheet changes. */
static bool read_address(struct parser *parser, uint64_t *address, GError **error)
{
    const char *copy = attribute(parser, "addr");
    if (!copy)
        return read_column(parser, EVENT_PTR, sizeof *address, address, error);
    if (!read_exact(parser, EVENT_ATTR, copy, sizeof *address, address, error))
        return false;
    struct cell_number shown;
    bool is_number = cell_number_parse(parser->row->cells[EVENT_PTR], &shown);
    if (!is_number || shown.value != *address)
        note_flaw(parser, FLAW_ADDRESS, EVENT_PTR,
                  is_number && shown.grain > 1 ? ROUNDED : "is not the address that Attr gives");
    return true;
}

static bool read_layer(struct parser *parser, GError **error)
{
    bool in_attr = parser->event.form->type;
    const char *type = in_attr ? attribute(parser, "type") : parser->row->cells[EVENT_TYPE];
    enum layer layer = LAYER_COUNT;
    if (type && !event_type_layer(type, &layer))
        return refuse(parser, in_attr ? EVENT_ATTR : EVENT_TYPE, type, NO_LAYER, error);
    parser->event.layer = layer;
    if (!type || g_ascii_strcasecmp(type, "ATB") != 0 || !parser->event.device)
        return true;
    /* That pool lies within PyTorch's, at the same addresses. */
    g_autofree char *device = g_strconcat(parser->event.device, "/atb", NULL);
    parser->event.device = keep_text(parser, device);
    return true;
}

static bool read_cause_layer(struct parser *parser, const char *type, GError **error)
{
    enum layer layer = LAYER_COUNT;
    bool is_known = !type || event_type_layer(type, &layer);
    parser->event.cause_layer = layer;
    return is_known || refuse(parser, EVENT_ATTR, type, NO_LAYER, error);
}

static uint32_t read_cause_stack(struct parser *parser)
{
    char none[] = "";
    char *python = attribute(parser, CAUSE_PYTHON_STACK),
         *native = attribute(parser, CAUSE_C_STACK);
    return stack_reader_read(parser->stacks, python ? escape_undo(python) : none,
                             native ? escape_undo(native) : none);
}

static const char *read_device(struct parser *parser)
{
    const char *text = parser->row->cells[EVENT_DEVICE];
    struct cell_number number;
    char name[sizeof "npu:18446744073709551615"] = HOST_DEVICE;
    if (cell_number_parse(text, &number))
        snprintf(name, sizeof name, "npu:%" PRIu64, number.value);
    else if (g_ascii_strcasecmp(text, "cpu") != 0 && g_ascii_strcasecmp(text, HOST_DEVICE) != 0)
        return keep_cell(parser, EVENT_DEVICE);
    return keep_text(parser, name);
}

static const char *read_name(struct parser *parser)
{
    const char *text = parser->row->cells[EVENT_NAME];
    if (!strcmp(text, "#NAME?") || !strcmp(text, "#ERROR!") || g_str_has_prefix(text, "Err:5"))
        note_flaw(parser, FLAW_NAME, EVENT_NAME, "is what a spreadsheet made of a name");
    return keep_cell(parser, EVENT_NAME);
}

static bool read_word(const struct parser *parser, const struct event_field *field, uint64_t *value,
                      GError **error)
{
    const char *word = attribute(parser, field->key);
    unsigned index = *value;
    bool is_known = !word || name_parse(word, field->words, &index, NULL);
    *value = index;
    return is_known || refuse(parser, EVENT_ATTR, word, "is not a known word", error);
}

static bool read_attribute(const struct parser *parser, const struct event_field *field,
                           uint64_t *value, GError **error)
{
    enum record_kind kind = parser->event.form->kind;
    const char *text = attribute(parser, field->key);
    /* Only a mapping can be released in part. */
    if (kind == RECORD_RELEASE && parser->event.layer != LAYER_MAPPING)
        return true;
    if (!text)
        return field->role != ROLE_SIZE || kind == RECORD_ACCESS ||
               refuse(parser, EVENT_ATTR, field->key, "is missing", error);
    return read_exact(parser, EVENT_ATTR, text, field->size, value, error);
}

static bool read_process(struct parser *parser, GError **error)
{
    uint64_t pid = 0;
    bool read = read_column(parser, EVENT_PID, sizeof parser->event.pid, &pid, error);
    parser->event.pid = pid;
    return read;
}

static bool read_field(struct parser *parser, const struct event_field *field, GError **error)
{
    struct imported_event *event = &parser->event;
    char **cells = parser->row->cells;
    uint64_t value = event_field_get(field, &event->record);
    bool read = true;
    switch (field->role) {
    case ROLE_IS:
    case ROLE_HAS:
        value |= field->value;
        break;
    case ROLE_FLAG:
        value |= has_flag(parser, field->key) ? field->value : 0;
        break;
    case ROLE_PID:
    case ROLE_IMAGE:
        return read_process(parser, error);
    case ROLE_LEDGER:
    case ROLE_OPTIONAL_LEDGER:
        return read_process(parser, error) && read_layer(parser, error);
    case ROLE_CAUSE_LEDGER:
        return read_cause_layer(parser, attribute(parser, field->key), error);
    case ROLE_CAUSE_STACK:
        value = read_cause_stack(parser);
        break;
    case ROLE_THREAD:
        read =
            !*cells[EVENT_THREAD] || read_column(parser, EVENT_THREAD, field->size, &value, error);
        break;
    case ROLE_STACK:
        value = stack_reader_read(parser->stacks, cells[EVENT_PYTHON_STACK], cells[EVENT_C_STACK]);
        parser->list->has_stacks |= value != STACK_NONE;
        break;
    case ROLE_ADDRESS:
        read = read_address(parser, &value, error);
        break;
    case ROLE_SIZE:
    case ROLE_NUMBER:
        read = read_attribute(parser, field, &value, error);
        break;
    case ROLE_WORD:
        read = read_word(parser, field, &value, error);
        break;
    case ROLE_NAME_TEXT:
        *event_field_text(field, &event->record) = event->name ?: "";
        return true;
    case ROLE_TEXT:
        *event_field_text(field, &event->record) =
            keep_text(parser, attribute(parser, field->key)) ?: "";
        return true;
    case ROLE_STRING:
        event->string = keep_text(parser, attribute(parser, field->key));
        return true;
    default:
        return true;
    }
    event_field_set(field, &event->record, value);
    return read;
}

/* What memtrace's own files say in rows of their own. */
static void read_msmemscope_attributes(struct parser *parser)
{
    struct imported_event *event = &parser->event;
    struct cell_number total;
    if (event->layer == LAYER_POOL && cell_number_parse(attribute(parser, "total") ?: "", &total))
        event->pool_total = total.value;
    event->owner = keep_text(parser, attribute(parser, "owner"));
    event->is_shadow = has_flag(parser, "shadow");
}

static bool read_event(struct parser *parser, const struct event_form *form, GError **error)
{
    struct imported_event *event = &parser->event;
    memset(event, 0, sizeof *event);
    event->record.kind = form->kind;
    event->form = form;
    event->row = parser->row->number;
    event->layer = LAYER_COUNT;
    event->name = read_name(parser);
    event->device = read_device(parser);
    if (!read_column(parser, EVENT_ID, sizeof event->id, &event->id, error) ||
        !read_time(parser, error) || !split_attributes(parser, error))
        return false;
    for (const struct event_field *field = form->fields; field->role; field++)
        if (!read_field(parser, field, error))
            return false;
    read_msmemscope_attributes(parser);
    g_array_append_vals(parser->list->events, event, 1);
    return true;
}

static bool read_row(struct sheet_row *row, void *context, GError **error)
{
    struct parser *parser = context;
    const char *event = row->cells[EVENT_EVENT], *type = row->cells[EVENT_TYPE];
    const struct event_form *form = event_form_named(event, type);
    parser->row = row;
    if (parser->list->events->len == MAX_EVENTS)
        return failure(error,
                       "it has more than %d events, which is the limit for a CSV; use the "
                       "session itself, or record fewer steps",
                       MAX_EVENTS);
    if (form)
        return read_event(parser, form, error);
    if (event_has_idle_types(event))
        return true;
    if (event_form_named(event, NULL))
        return refuse(parser, EVENT_TYPE, type, "is no type of this event", error);
    if (*type && *row->cells[EVENT_TIME])
        return refuse(parser, EVENT_EVENT, event, "is no event, such as MALLOC or FREE", error);
    note_flaw(parser, FLAW_STRAY_ROW, EVENT_EVENT, "is no event");
    return true;
}

struct event_list *event_list_read(const char *path, struct stack_reader *stacks, GError **error)
{
    OWNED(event_list) *list = g_new0(struct event_list, 1);
    list->events = g_array_new(FALSE, FALSE, sizeof(struct imported_event));
    list->texts = g_string_chunk_new(64 * KIB);
    struct parser parser = {.list = list, .stacks = stacks};
    bool read = sheet_read(path, read_row, &parser, &list->cut_row, error);
    if (parser.zero_filled_time && !list->time_grain && list->events->len > 1) {
        list->flaws[FLAW_TIME] = g_steal_pointer(&parser.zero_filled_time);
        list->time_grain = EPOCH_TIME_GRAIN;
    }
    g_free(parser.zero_filled_time);
    return read ? g_steal_pointer(&list) : NULL;
}

void event_list_free(struct event_list *list)
{
    for (size_t i = 0; i < FLAW_COUNT; i++)
        g_free(list->flaws[i]);
    g_array_unref(list->events);
    g_string_chunk_free(list->texts);
    g_free(list);
}
