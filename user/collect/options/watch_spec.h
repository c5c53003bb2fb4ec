/* --watch symbol=NAME and --watch alloc=FUNCTION, each with [,offset=N][,length=N]. */
#pragma once

#include <stdint.h>

#include "base/error.h"

#define MAX_HOST_WATCHES 32

struct host_watch_spec {
    char *text; /* in its plain form, which names the watch */
    char *name;
    bool is_symbol;
    uint64_t offset, length; /* a length of 0 is all the rest */
};

/* Whether it is of this form, and not a tensor's (tensor_watch.h). */
bool host_watch_is_meant(const char *text);
/* Appends a struct host_watch_spec to `*specs`, which is made if it is NULL. */
bool host_watch_parse(const char *text, GArray **specs, GError **error);
bool host_watches_have_allocations(const GArray *specs);
