/* A chunk: numbered columns of bytes in one checksummed zstd frame, behind its size. */
#pragma once

#include <zstd.h>

#include "session/bytes.h"
#include "session/format.h"

/* Replaces `chunk` with the bytes to write. Returns NULL, or zstd's error. */
const char *chunk_pack(ZSTD_CCtx *zstd, uint64_t serial, const struct buffer *columns, size_t count,
                       struct buffer *chunk);

/* Unpacks `frame` into `content`, where `columns` then point. Returns NULL, or what is wrong. */
const char *chunk_unpack(ZSTD_DCtx *zstd, uint64_t serial, const struct buffer *frame,
                         struct buffer *content, struct cursor columns[COLUMN_COUNT]);
