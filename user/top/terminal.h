/* The screen and the keys, through ncurses. One thread at a time, and that one may block. */
#pragma once

#include "top/view.h"

struct terminal;

/* The controlling terminal, untouched as yet. NULL if it cannot show a view; `error` says why. */
struct terminal *terminal_open(GError **error);
void terminal_free(struct terminal *terminal);
int terminal_fd(const struct terminal *terminal);
/* What terminal_leave() writes, for when it cannot be called. */
const char *terminal_leave_sequence(const struct terminal *terminal);

/* Every thread must have SIGWINCH blocked. */
bool terminal_enter(struct terminal *terminal);
void terminal_leave(struct terminal *terminal);
void terminal_size(int *width, int *height);
void terminal_draw(const struct lines *lines);

enum terminal_event {
    TERMINAL_IDLE,
    TERMINAL_ACTION, /* which may be VIEW_NOTHING: the screen is to be drawn anew */
    TERMINAL_QUIT,   /* by key, or because the terminal is gone */
};

enum terminal_event terminal_await(struct terminal *terminal, int milliseconds,
                                   enum view_action *action);
