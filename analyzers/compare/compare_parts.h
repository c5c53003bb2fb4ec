/* The sections of a comparison, which compare.c puts in order. */
#pragma once

#include "analyzers/compare/compare.h"
#include "analyzers/core/analyzer.h"

/* compare.c */
extern const char *const SIDE_NAMES[SIDE_COUNT];
struct table *comparison_add_table(struct comparison *comparison, const char *title);
G_GNUC_PRINTF(2, 3) void comparison_warn(struct comparison *comparison, const char *format, ...);
/* The cell IN. */
void table_put_presence(struct table *table, bool in_base, bool in_other);
/* The columns and cells BASE, OTHER and CHANGE of one figure. */
#define BOTH(figure) "BASE " figure, "OTHER " figure, figure " CHANGE"
void table_put_both(struct table *table, uint64_t base, uint64_t other);

/* compare_stacks.c */
void compare_stacks(struct comparison *comparison);

/* compare_launches.c: fills in `details`, a header section. */
bool compare_launches(struct comparison *comparison, struct table *details, GError **error);
