/* One screen about the tables of a comparison. */
#pragma once

#include <stdio.h>

#include "base/table.h"

void summary_compare_print(FILE *stream, const GPtrArray *tables);
/* The same for the HTML page: adds the tables `page` and `findings`. */
void summary_compare_add_page_tables(GPtrArray *tables);
