/*
 * The collector's part of --listen: it binds the port, and hands it to `memtrace collect-serve`
 * (cli/collect_serve.c). That process only reads the session, so no client can reach the recording.
 */
#pragma once

#include "collect/options/listen_address.h"

struct http_process;

/* Returns once it answers requests, and logs where. */
struct http_process *http_process_start(const struct listen_address *address, const char *session,
                                        GError **error);
/* Warns, once, if it has ended. Takes NULL. */
void http_process_check(struct http_process *process);
/* Ends it, which frees the port. */
void http_process_stop(struct http_process *process);
