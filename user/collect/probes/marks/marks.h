/* What a program says of itself, in the terms of announcement.h. */
#pragma once

#include "collect/ledgers/device_state.h"

/* A copy that lasts as long as the device state, or NULL. */
const char *marks_keep_text(struct device_state *state, const char *text);

/* operators.c: operators, and the tensors that they touch. */
void announced_operator_enter(struct device_state *state, const struct call *call,
                              const struct announced *said);
/* pools.c: blocks and reserves. */
void announced_pool_enter(struct device_state *state, const struct call *call,
                          const struct announced *said);
