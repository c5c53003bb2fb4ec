/* The options of msMemScope and msLeaks that `profile` would otherwise refuse. */
#pragma once

#include "cli/options.h"
#include "replay/replay.h"

struct msmemscope_options;

/* Adds them to `parser`, which has those of `collect` and `report`. */
struct msmemscope_options *msmemscope_options_new(struct option_parser *parser);
void msmemscope_options_free(struct msmemscope_options *options);
DEFINE_OWNED(msmemscope_options, msmemscope_options_free)

/* Runs the parser, and rewrites the values that only msMemScope knows. */
bool msmemscope_options_parse(struct msmemscope_options *options, char **argv, GError **error);
/* After --compare, the arguments for `memtrace compare`; else NULL. */
char **msmemscope_comparison(const struct msmemscope_options *options);
/* After --analysis none. */
bool msmemscope_wants_no_analysis(const struct msmemscope_options *options);

/*
 * The heap and mapping layers, if they were recorded and a Python program's tensors or device
 * memory are the subject; else 0. msMemScope's files do not have them, and they dwarf the rest.
 */
unsigned msmemscope_unwanted_layers(const struct replay *replay);
