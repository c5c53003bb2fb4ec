/* The probes of one run, which every engine reads. It does not change once it is made. */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"
#include "collect/options/options.h"
#include "collect/probes/probe.h"

#define NAME_STARTS (1 << 16)

struct probe_table {
    struct probe *probes; /* an event's row is an index; an earlier row outranks a later one */
    unsigned count;
    GHashTable *by_symbol; /* to a GPtrArray of struct probe */
    GStringChunk *strings;
    bool has_start[NAME_STARTS]; /* by a hash of the first bytes of those names */
};

struct probe_table *probe_table_new(const struct collect_options *options, GError **error);
/* The probes of that name, as in `by_symbol`; or NULL. Quick for most names that have none. */
const GPtrArray *probe_table_find(const struct probe_table *table, const char *symbol);
void probe_table_free(struct probe_table *table);
DEFINE_OWNED(probe_table, probe_table_free)
