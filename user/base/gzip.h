/* gzip, for outputs that are whole in memory. */
#pragma once

#include <glib.h>

/* `level` is libdeflate's, from 1 to 12. */
GBytes *gzip_compress(const void *data, size_t length, int level);
