/* eBPF uprobes and uretprobes. It loads nothing into a process and need never stop one. */
#pragma once

#include "collect/engine/engine.h"

extern const struct engine_class UPROBE_ENGINE;
