/* The events of a CSV file, checked and in the file's order. */
#pragma once

#include "base/error.h"
#include "import/forms.h"
#include "import/stack_reader.h"

/* A later time counts from 1970. */
#define EPOCH_TIMES_START UINT64_C(1000000000000000000)

/* Texts are NULL where a row has none, and equal ones are one pointer. */
struct imported_event {
    /* Its stack is set. The ids of images, ledgers and strings wait until the order is known. */
    struct record record;
    const struct event_form *form;
    uint64_t id;
    uint32_t row, pid;
    const char *name, *device;
    const char *string; /* of its ROLE_STRING */
    const char *owner;  /* as msMemScope's allocations give it */
    uint64_t pool_total;
    uint8_t layer, cause_layer; /* enum layer, or LAYER_COUNT */
    bool time_is_rounded;
    bool is_shadow; /* msMemScope made it up for what it did not see happen */
};

/* Each kind is reported once, by its first row. */
enum flaw {
    FLAW_STRAY_ROW,
    FLAW_ADDRESS,
    FLAW_NAME,
    FLAW_TIME,
    FLAW_COUNT,
};

struct event_list {
    GArray *events;
    GStringChunk *texts;
    char *flaws[FLAW_COUNT]; /* where and what, or NULL */
    uint64_t time_grain;     /* the finest that a time was rounded to, or 0 */
    uint32_t cut_row;        /* in which the file stops, or 0 */
    bool has_stacks;
};

struct event_list *event_list_read(const char *path, struct stack_reader *stacks, GError **error);
void event_list_free(struct event_list *list);
DEFINE_OWNED(event_list, event_list_free)

static inline struct imported_event *event_at(const struct event_list *list, size_t index)
{
    return &g_array_index(list->events, struct imported_event, index);
}
