/* Where commands come from: scripts, and then the terminal or whatever standard input is. */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"

struct prompt;

/* Reads the scripts at once. Under `is_batch` nothing follows them. */
struct prompt *prompt_new(char **scripts, bool is_batch, GError **error);
void prompt_free(struct prompt *prompt);
DEFINE_OWNED(prompt, prompt_free)

bool prompt_is_interactive(const struct prompt *prompt);
/* The descriptor that it then reads; otherwise -1. */
int prompt_terminal(const struct prompt *prompt);
/* Whether commands come through standard input, and that is no terminal. */
bool prompt_consumes_input(const struct prompt *prompt);

/*
 * The next line, or NULL at the end of input and when memtrace is told to end. `*origin` is
 * "FILE:LINE" for a script's, and else NULL. Free both.
 */
char *prompt_read(struct prompt *prompt, char **origin);
