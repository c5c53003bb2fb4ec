/*
 * The collector's end of session/link.h. It has a thread of its own, as a reader waits for frames
 * to be named, and the traced processes must not.
 */
#pragma once

#include "collect/pipeline/recording.h"

struct link_server;

/* NULL if nothing is stored, or it cannot listen. Readers then find the session cut short. */
struct link_server *link_server_start(struct recording *recording,
                                      const struct session_writer *writer);
/* Before the recording is finished. Later readers wait until the server is freed. */
void link_server_stop(struct link_server *server);
void link_server_free(struct link_server *server);
