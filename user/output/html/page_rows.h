/* Which rows of a section a page keeps, when it has no room for all. */
#pragma once

#include "base/table.h"

/*
 * By row. Every ledger's first row comes before any second one, and among those the largest first,
 * until they fill about `room` bytes. Free it.
 */
bool *page_rows_choose(const struct table *table, size_t room);
