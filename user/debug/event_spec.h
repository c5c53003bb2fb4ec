/* A breakpoint on recorded events, as it is typed. */
#pragma once

#include <stdint.h>

#include "base/cleanup.h"
#include "base/error.h"

enum event_kind {
    ON_ALLOC,
    ON_FREE,
    ON_FAIL,
    ON_LIVE,
    ON_MARK,
    ON_STEP,
    ON_KERNEL,
};

struct event_spec {
    enum event_kind kind;
    uint64_t min_size, max_size; /* of a block */
    unsigned layers;             /* a mask; 0 if none was named */
    char *function;              /* that is in a block's stack; or NULL */
    char *name;                  /* of a mark or kernel; or NULL */
    uint64_t number;             /* the address to be freed, the limit or the step; or 0 */
};

bool event_kind_parse(const char *word, enum event_kind *kind);
/* `text` follows the kind. */
struct event_spec *event_spec_parse(enum event_kind kind, const char *text, GError **error);
void event_spec_free(struct event_spec *spec);
DEFINE_OWNED(event_spec, event_spec_free)

/* The layers that it looks at, and whether it looks at a block there with these flags. */
unsigned event_spec_layers(const struct event_spec *spec);
bool event_spec_sees(const struct event_spec *spec, uint32_t flags);
