#include "session/chunk.h"

#define COMPRESSION_LEVEL 1

static size_t compress_part(ZSTD_CCtx *zstd, const struct buffer *part, ZSTD_EndDirective directive,
                            struct buffer *chunk)
{
    ZSTD_inBuffer input = {part->data, part->size, 0};
    size_t left;
    do {
        size_t room = ZSTD_CStreamOutSize();
        ZSTD_outBuffer output = {buffer_reserve(chunk, room), room, 0};
        left = ZSTD_compressStream2(zstd, &output, &input, directive);
        chunk->size += output.pos;
    } while (!ZSTD_isError(left) && (left || input.pos < input.size));
    return left;
}

const char *chunk_pack(ZSTD_CCtx *zstd, uint64_t serial, const struct buffer *columns, size_t count,
                       struct buffer *chunk)
{
    struct buffer index = {0};
    size_t total = 0;
    put_number(&index, serial);
    put_number(&index, count);
    for (size_t i = 0; i < count; i++) {
        put_number(&index, columns[i].size);
        total += columns[i].size;
    }

    struct checked_number size = {0};
    chunk->size = 0;
    put_bytes(chunk, &size, sizeof size);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
    ZSTD_CCtx_setPledgedSrcSize(zstd, index.size + total);
    /* A flush ends zstd's block, which gives each column entropy tables of its own. */
    size_t result = compress_part(zstd, &index, ZSTD_e_flush, chunk);
    for (size_t i = 0; i < count && !ZSTD_isError(result); i++)
        result = compress_part(zstd, &columns[i], i + 1 < count ? ZSTD_e_flush : ZSTD_e_end, chunk);
    g_free(index.data);

    size = checked_number(chunk->size - sizeof size);
    memcpy(chunk->data, &size, sizeof size);
    return ZSTD_isError(result) ? ZSTD_getErrorName(result) : NULL;
}

static const char *split_columns(struct cursor content, uint64_t serial,
                                 struct cursor columns[COLUMN_COUNT])
{
    if (cursor_uleb128(&content) != serial)
        return "a chunk is out of order";
    uint64_t count = cursor_uleb128(&content), sizes[COLUMN_COUNT] = {0};
    for (uint64_t i = 0; i < count && !content.failed; i++) {
        uint64_t size = cursor_uleb128(&content);
        if (i < COLUMN_COUNT)
            sizes[i] = size;
    }
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        columns[i] = cursor_take(&content, sizes[i]);
    return content.failed ? "a chunk's columns overrun it" : NULL;
}

const char *chunk_unpack(ZSTD_DCtx *zstd, uint64_t serial, const struct buffer *frame,
                         struct buffer *content, struct cursor columns[COLUMN_COUNT])
{
    unsigned long long stated = ZSTD_getFrameContentSize(frame->data, frame->size);
    if (stated > CHUNK_LIMIT)
        return "a chunk does not state a size of at most 16 MiB";
    uint8_t *data = buffer_reserve(content, stated);
    if (ZSTD_decompressDCtx(zstd, data, stated, frame->data, frame->size) != stated)
        return "a chunk fails its checksum";
    return split_columns(cursor_over(data, stated), serial, columns);
}
