/*
 * An input that starts with the magic is a session file as it stands. Any other is the unpacked
 * content of chunks, which the target packs, so that mutations get past zstd and its checksum.
 */
#pragma once

#define CHUNK_SEPARATOR "<chunk>"
