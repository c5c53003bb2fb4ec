/* Tells the recorder where each module's code and .eh_frame lie. It reads the rules itself. */
#pragma once

#include "collect/engine/ptrace/channel.h"

struct unwind_ranges;

struct unwind_ranges *unwind_ranges_new(struct channel *channel);
void unwind_ranges_free(struct unwind_ranges *ranges);

/* Follows the image's code while its threads run. False past the limit of ranges. */
bool unwind_ranges_update(struct unwind_ranges *ranges, const struct tracee *tracee);
