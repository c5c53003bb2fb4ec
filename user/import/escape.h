/* The user's text in a row of events. Unlike text_printable(), this can be undone. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define ATTR_SEPARATORS ",{}"

/*
 * Spells as \xHH: control characters, bytes that are no UTF-8, a space at an end, a semicolon
 * before a formula, and `separators`.
 */
void escape_append(GString *out, const char *text, const char *separators);
/* For the start of a line in a cell, which a spreadsheet set to semicolons takes for a row. */
void escape_append_first(GString *line, const char *text, const char *separators);
/* In place. Returns `text`. */
char *escape_undo(char *text);
/* Whether it needs a leading apostrophe, so as not to be read as a formula, a number or N/A. */
bool escape_needs_apostrophe(const char *text);
/* What follows such an apostrophe, or else all of `cell`. */
char *escape_skip_apostrophe(char *cell);
