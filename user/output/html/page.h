/* The HTML page: the files of output/page/, with the tables inside as base64 of gzip of JSON. */
#pragma once

#include "base/error.h"
#include "base/table.h"

/* `kind` is "report" or "compare". Sections lose their least rows where the page needs the room. */
bool page_write(const char *path, const char *kind, const GPtrArray *tables, GError **error);
