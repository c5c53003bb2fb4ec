#include "base/gzip.h"

#include <libdeflate.h>

GBytes *gzip_compress(const void *data, size_t length, int level)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(level);
    size_t room = libdeflate_gzip_compress_bound(compressor, length);
    void *packed = g_malloc(room);
    size_t size = libdeflate_gzip_compress(compressor, data, length, packed, room);
    libdeflate_free_compressor(compressor);
    return g_bytes_new_take(packed, size);
}
