/*
 * The watches on host memory in all images: when each begins and ends, and the recording of its
 * writes. On the controlling thread. What cannot be watched becomes a note.
 */
#pragma once

#include "collect/engine/engine.h"
#include "collect/watch/order.h"

struct watcher;

/* Whether the watches of --watch can work with this engine. */
bool watcher_check(const struct engine *engine, const struct engine_context *context,
                   GError **error);
struct watcher *watcher_new(const struct engine *engine, const struct engine_context *context);
void watcher_free(struct watcher *watcher);

/* Once the probes are placed: in a new image, and after each change of its code. */
void watcher_follow_code(struct watcher *watcher, const struct tracee *tracee);
/* Before the engine lets go of it. */
void watcher_end_tracee(struct watcher *watcher, const struct tracee *tracee);
/* For a thread at its first stop; and one that is gone. */
void watcher_add_thread(struct watcher *watcher, const struct tracee *tracee, pid_t tid);
void watcher_remove_thread(struct watcher *watcher, const struct tracee *tracee, pid_t tid);

/* As steering_watch(). After the second, the order is told nothing more. */
bool watcher_take_order(struct watcher *watcher, const struct tracee *tracee,
                        const struct watch_order *order, GError **error);
void watcher_cancel_order(struct watcher *watcher, const struct tracee *tracee, const void *state);

/* For threads that wait for the engine's answer_loader(); `held` unless one has given up. */
void watcher_serve_requests(struct watcher *watcher, const struct tracee *tracee, bool held);
/* For a thread that is stopped at a signal of the hardware's. True if an order was told. */
bool watcher_serve_hit(struct watcher *watcher, const struct tracee *tracee, pid_t tid);
/* Finds the writes that stop no thread; `is_last` as the image is about to end. */
void watcher_look(struct watcher *watcher, const struct tracee *tracee, bool is_last);
/* Names each --watch that came to nothing. */
void watcher_note_unmatched(struct watcher *watcher);
