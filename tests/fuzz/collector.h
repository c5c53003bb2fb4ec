/* The recording thread with one image and no engine. Its records go to record_check.h. */
#pragma once

#include "collect/pipeline/interpreter.h"
#include "collect/probes/table.h"

#define IMAGE 1
#define SPOOL "spool"

struct collector {
    struct collect_options options;
    struct record_sink record_sink;
    struct interpreter *interpreter;
    struct record_tap check;
};

/* With every row. */
const struct probe_table *collector_table(void);

struct command;

/* A device number whose driver takes that ioctl. */
uint64_t collector_node(const struct command *command);

/* The bits of `settings` pick options. */
void collector_start(struct collector *collector, uint8_t settings);
void collector_finish(struct collector *collector);
