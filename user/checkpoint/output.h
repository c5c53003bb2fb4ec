/*
 * Writes a checkpoint's records under ids of its own. A stack, frame, module or string is defined
 * when it is first needed, so the others are forgotten.
 */
#pragma once

#include "replay/catalog.h"
#include "session/reader.h"
#include "session/writer.h"

struct output;

/* The catalog has what `reader` defines. All three are borrowed. */
struct output *output_new(struct session_writer *writer, const struct catalog *catalog,
                          struct session_reader *reader);
void output_free(struct output *output);
DEFINE_OWNED(output, output_free)

/* The rest is for when `reader` has ended. This defines all that the collector may still use. */
void output_begin(struct output *output);
bool output_has(const struct output *output, enum id_space space, uint32_t id);
/* False, with nothing written, if it is of an image whose start was not written. */
bool output_write(struct output *output, struct record record);
/* Ends the checkpoint with the ids that later segments need. */
void output_end(struct output *output);
