/* The bytes that an instruction reads and writes, given the registers that it ran with. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "abi/trap.h"

struct memory_access {
    uint64_t address, bytes;
    bool reads, writes;
};

struct access_decoder;

struct access_decoder *access_decoder_new(void);
void access_decoder_free(struct access_decoder *decoder);

/*
 * struct memory_access, valid until the next call: one for each operand, or for each run of lanes
 * that a mask lets through. NULL if the instruction is not understood.
 */
const GArray *access_decoder_run(struct access_decoder *decoder, const struct trapped_state *state);
