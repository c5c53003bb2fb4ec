/* A recorder inside the process, put there with ptrace. It needs no privileges. */
#pragma once

#include "collect/engine.h"

extern const struct engine_class PTRACE_ENGINE;
