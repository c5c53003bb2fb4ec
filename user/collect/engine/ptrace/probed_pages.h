/* The pages of code that probes have changed, which the recorder keeps MADV_DONTNEED from. */
#pragma once

#include "abi/control.h"
#include "process/tracee.h"

void probed_pages_publish(struct control_state *control, const struct tracee *tracee);
