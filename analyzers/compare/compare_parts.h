/* The parts of a comparison, which compare.c and compare_tables.c put in order. */
#pragma once

#include "analyzers/compare/compare.h"
#include "analyzers/core/analyzer.h"

extern const char *const SIDE_NAMES[SIDE_COUNT];

#define comparison_warn(comparison, ...) \
    g_ptr_array_add((comparison)->warnings, g_strdup_printf(__VA_ARGS__))

/* Each is in the file of its name. */
void compare_stacks(struct comparison *comparison);
bool compare_launches(struct comparison *comparison, GError **error);
void compare_heaps(struct comparison *comparison);
void compare_holders(struct comparison *comparison, GPtrArray *const snapshots[SIDE_COUNT]);
void compare_findings(struct comparison *comparison);
void compare_page(const struct comparison *comparison, GPtrArray *tables);
