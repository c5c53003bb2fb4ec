/* Command-line parsing that all commands share. */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"
#include "base/spelling.h"

enum exit_status {
    EXIT_LIMIT_FAILED = 1,
    EXIT_BAD_INPUT = 2,
    /* For commands that otherwise exit with the program's status. */
    EXIT_OWN_FAILURE = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

/* Values are kept as typed (GLib's "filename"), so that no locale converts or refuses them. */
#define VALUE_OPTION(name, letter, text_pointer, value_name, help) \
    ((GOptionEntry){name, letter, 0, G_OPTION_ARG_FILENAME, text_pointer, help, value_name})
#define REPEATED_OPTION(name, letter, strv_pointer, value_name, help) \
    ((GOptionEntry){name, letter, 0, G_OPTION_ARG_FILENAME_ARRAY, strv_pointer, help, value_name})
#define FLAG_OPTION(name, letter, gboolean_pointer, help) \
    ((GOptionEntry){name, letter, 0, G_OPTION_ARG_NONE, gboolean_pointer, help, NULL})

struct option_parser;

struct option_parser *option_parser_new(const char *command, const char *operands,
                                        const char *summary);
void option_parser_free(struct option_parser *parser);
DEFINE_OWNED(option_parser, option_parser_free)

/* A VALUE_OPTION may be added twice, by the two halves of `profile`: then both get its value. */
void option_parser_add(struct option_parser *parser, const GOptionEntry *entries, size_t count);
/* Another name for an option that has been added. */
void option_parser_add_alias(struct option_parser *parser, const char *alias, const char *name,
                             const char *help);
size_t option_parser_count(const struct option_parser *parser);
/* Lets options follow operands too. The operands then go to `*operands`, which the caller frees. */
void option_parser_mix_operands(struct option_parser *parser, char ***operands);
/*
 * Reads options up to the first operand or "--"; argv[0] is the command. Returns the operands,
 * which lie in argv, or NULL on error. For --help it prints and exits. A second call only returns
 * the operands again.
 */
char **option_parser_run(struct option_parser *parser, char **argv, GError **error);

/* After the run: the text of a VALUE_OPTION, or NULL. It may be replaced until it is converted. */
const char *option_parser_value(const struct option_parser *parser, const char *name);
void option_parser_set(struct option_parser *parser, const char *name, const char *value);
/* The name of an option that was given, other than the `first` that were added; or NULL. */
const char *option_parser_given(const struct option_parser *parser, size_t first);

/* Puts the option's name before the error of a failed conversion: option_ok("--x", parse(), e). */
bool option_ok(const char *name, bool converted, GError **error);
