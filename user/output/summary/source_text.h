/* The text of the source line that a finding names. */
#pragma once

#include "replay/catalog.h"

/*
 * For "file:line", without its indentation. NULL unless the file is here and has not changed since
 * the recording. Free it.
 */
char *source_text(const struct catalog *catalog, const char *source);
