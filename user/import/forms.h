/*
 * How records and the rows of events.csv correspond: one table, for writing and for reading.
 * The columns, and the events that both tools know, are msMemScope's.
 */
#pragma once

#include <stddef.h>

#include "session/record.h"

#define NO_VALUE "N/A"
#define CAUSE_PYTHON_STACK "cause_python"
#define CAUSE_C_STACK "cause_c"
#define MAX_EVENT_FIELDS 18

enum event_column {
    EVENT_ID,
    EVENT_EVENT,
    EVENT_TYPE,
    EVENT_NAME,
    EVENT_TIME,
    EVENT_PID,
    EVENT_THREAD,
    EVENT_DEVICE,
    EVENT_PTR,
    EVENT_ATTR,
    EVENT_PYTHON_STACK,
    EVENT_C_STACK,
    EVENT_COLUMN_COUNT,
};

extern const char *const EVENT_COLUMNS[EVENT_COLUMN_COUNT];

/* Where a member of a record goes. */
enum field_role {
    ROLE_NONE,
    /* Nowhere, as the form implies it. */
    ROLE_IS,  /* it equals `value` */
    ROLE_HAS, /* it has the bit `value` */
    /* In columns. */
    ROLE_PID,
    ROLE_IMAGE,
    ROLE_LEDGER,          /* process, device and layer */
    ROLE_OPTIONAL_LEDGER, /* the same, or 0 where Attr has no type */
    ROLE_THREAD,
    ROLE_STACK,
    ROLE_NAME,      /* a string's id, which may be 0 unless `value` is set */
    ROLE_NAME_TEXT, /* a pointer */
    ROLE_DEVICE,    /* a string's id */
    ROLE_ADDRESS,
    /* In Attr under `key`; a ROLE_NUMBER or ROLE_FLAG that is 0 is left out. */
    ROLE_SIZE,
    ROLE_NUMBER,
    ROLE_FLAG,   /* the bit `value` */
    ROLE_WORD,   /* an index into `words` */
    ROLE_TEXT,   /* a pointer */
    ROLE_STRING, /* as ROLE_NAME; a form has at most one */
    /* A second ledger, which is on the host or 0, and its stack as the two cells would have it. */
    ROLE_CAUSE_LEDGER,
    ROLE_CAUSE_STACK,
};

struct event_field {
    enum field_role role;
    uint8_t offset, size;
    uint32_t value;
    const char *key;
    const char *const *words; /* ends in NULL */
};

struct event_form {
    const char *event;
    const char *type; /* NULL where the type is the layer's */
    enum record_kind kind;
    struct event_field fields[MAX_EVENT_FIELDS + 1];
};

/* NULL for a record that is no event, such as the definition of a stack. */
const struct event_form *event_form_of(const struct record *record);
/* In any letter case; a NULL `type` matches any. NULL if there is none. */
const struct event_form *event_form_named(const char *event, const char *type);
/* Whether msMemScope writes types of it that have no form, as they change no figure. */
bool event_has_idle_types(const char *event);

const char *event_layer_type(enum layer layer);
bool event_type_layer(const char *type, enum layer *layer);

uint64_t event_field_get(const struct event_field *field, const struct record *record);
void event_field_set(const struct event_field *field, struct record *record, uint64_t value);

static inline const char **event_field_text(const struct event_field *field,
                                            const struct record *record)
{
    return (const char **)((const char *)record + field->offset);
}
