/* A recorder inside the process, put there with ptrace. It needs no privileges. */
#pragma once

#include "collect/engine/engine.h"

extern const struct engine_class PTRACE_ENGINE;

/* One that records nothing, and gives the processes of another engine their control hooks. */
struct engine *ptrace_engine_for_control(const struct engine_context *context);
