/* The prompt on a terminal, with history and completion. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

struct line_editor;

struct line_editor *line_editor_new(FILE *input);
void line_editor_free(struct line_editor *editor);
/* NULL at the end of input. Free it. */
char *line_editor_read(struct line_editor *editor);

/* False at the end of input, and when a signal that ends memtrace is waiting to be handled. */
bool input_read_byte(int fd, char *byte);
