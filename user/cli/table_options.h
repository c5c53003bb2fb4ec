/* What the commands that analyze sessions share: their options, and their output. */
#pragma once

#include "base/table.h"
#include "cli/options.h"
#include "replay/catalog.h"
#include "replay/frame_rules.h"

#define INPUTS_OPTION(inputs)        \
    REPEATED_OPTION(                 \
        "input", 'i', inputs, "DIR", \
        "A session, a folder of them (then the newest run's ranks), or a CSV of events")
/* That option is needed, and no operand is allowed. */
bool inputs_check(const char *command, char **operands, char **inputs, GError **error);

/* Two entries, for a struct frame_rules. */
#define FRAME_RULE_OPTIONS(rules)                                       \
    REPEATED_OPTION("skip-frames", 0, &(rules).skip_frames, "REGEX",    \
                    "Treat matching functions as allocation wrappers"), \
        REPEATED_OPTION("own-code", 0, &(rules).own_code, "NAME",       \
                        "Count this installed package, library or folder as your own code")

struct table_options {
    /* As typed. */
    char *cutoff_text;
    char **symbol_paths;
    gboolean json, debuginfod, source;

    uint64_t cutoff;
    struct frame_rules frame_rules;
};

/* Adds --cutoff, --json, --source, and the options on frames and their names to `parser`. */
struct table_options *table_options_new(struct option_parser *parser);
void table_options_free(struct table_options *options);
DEFINE_OWNED(table_options, table_options_free)

/* After parsing: checks and converts the values. */
bool table_options_prepare(struct table_options *options, GError **error);
/* Gives frames the names that they lack, from --symbol-path and --debuginfod too. */
void table_options_name_frames(const struct table_options *options, struct catalog *catalog);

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
