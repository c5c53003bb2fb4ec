/* The options of msMemScope and msLeaks that `profile` would otherwise refuse. */
#pragma once

#include "cli/options.h"

struct msmemscope_options;

/* Adds them to `parser`, which has those of `collect` and `report`. */
struct msmemscope_options *msmemscope_options_new(struct option_parser *parser);
void msmemscope_options_free(struct msmemscope_options *options);
DEFINE_OWNED(msmemscope_options, msmemscope_options_free)

/* Runs the parser, and rewrites the values that only msMemScope knows. */
bool msmemscope_options_parse(struct msmemscope_options *options, char **argv, GError **error);
/* After --compare, the arguments for `memtrace compare`; else NULL. */
char **msmemscope_comparison(const struct msmemscope_options *options);
