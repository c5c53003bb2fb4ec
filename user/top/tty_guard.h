/*
 * A process that looks after the terminal, so that memtrace's death harms neither it nor the
 * program. While the view is up it holds back what the program writes; afterwards it passes that
 * on, for as long as the program writes. If memtrace dies with the view up, it puts the terminal
 * back.
 */
#pragma once

#include "base/error.h"

struct tty_guard;

/*
 * Before any thread is started. `leave` is the control sequence that undoes the view. With
 * `for_program`, `*program_terminal` is where the program is to write; the caller closes it.
 */
struct tty_guard *tty_guard_start(int terminal, const char *leave, bool for_program,
                                  int *program_terminal, GError **error);
void tty_guard_note_view(struct tty_guard *guard, bool is_up);
/* The program's last line that is not blank, without its colours; or NULL. Free it. */
char *tty_guard_last_line(const struct tty_guard *guard);
/* Ends the holding back, and returns once the terminal has all that was written so far. */
void tty_guard_flush(struct tty_guard *guard);
/* Flushes. The process stays until nobody has the program's terminal. */
void tty_guard_free(struct tty_guard *guard);
