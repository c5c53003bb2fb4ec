/* What the commands that analyze sessions share: their options, and their output. */
#pragma once

#include "base/table.h"
#include "cli/options.h"

#define INPUTS_OPTION(inputs)        \
    REPEATED_OPTION(                 \
        "input", 'i', inputs, "DIR", \
        "A session, a folder of them (then the newest run's ranks), or a CSV of events")
/* That option is needed, and no operand is allowed. */
bool inputs_check(const char *command, char **operands, char **inputs, GError **error);

struct table_options {
    /* As typed. */
    char *cutoff_text;
    char **skip_frames, **symbol_paths;
    gboolean json;

    uint64_t cutoff;
    GPtrArray *skipped_frames; /* of GRegex */
};

/* Adds --cutoff, --skip-frames, --symbol-path and --json to `parser`. */
struct table_options *table_options_new(struct option_parser *parser);
void table_options_free(struct table_options *options);
DEFINE_OWNED(table_options, table_options_free)

/* After parsing: checks and converts the values. */
bool table_options_prepare(struct table_options *options, GError **error);

typedef void summary_printer(FILE *stream, void *results);

/* Writes KIND.csv and KIND.html, where `kind` is "report" or "compare", into `session`. */
bool tables_write(const char *session, const char *kind, const GPtrArray *tables, GError **error);
/*
 * The same, if there is a `session`, and prints the summary on `stream`, or on stderr after the
 * JSON. What can be printed is, even when the files cannot be written.
 */
bool tables_publish(const struct table_options *options, const char *session, const char *kind,
                    const GPtrArray *tables, summary_printer *print, void *results, FILE *stream,
                    GError **error);
