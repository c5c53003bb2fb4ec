/* Makes the checkpoint that stands for the oldest part of a session. */
#pragma once

#include "session/reader.h"
#include "session/writer.h"

/*
 * Reads all before the segment at `index` in session_reader_segments(), and writes what stands for
 * it. Detail is given up to keep the history near `history_bytes`; live blocks never are.
 */
bool condense(struct session_reader *reader, guint index, uint64_t history_bytes,
              struct session_writer *writer, GError **error);
