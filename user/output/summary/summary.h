/* The report on one screen: how much, where, what was left, and how far to trust it. */
#pragma once

#include "base/table.h"
#include "replay/replay.h"

void summary_print(FILE *stream, const struct replay *replay, const GPtrArray *tables);
/* The same for the HTML page: adds the tables `page` and `findings`. */
void summary_add_page_tables(const struct replay *replay, GPtrArray *tables);
