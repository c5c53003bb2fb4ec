/*
 * How `memtrace snapshot -p PID` reaches the collector that records that process. The collector
 * listens on an abstract Unix socket that is named after the process. A connection is the request,
 * so nothing is read from it, and the answer is one message. Only the same user and root are
 * served.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Returns a descriptor that does not block; or -1, as when another collector has the name. */
int request_socket_listen(pid_t pid);
/* The next connection of a user who may ask; or -1. */
int request_socket_accept(int listener);
/* Closes the connection. `failure` is NULL if the snapshot is in the session. */
void request_socket_answer(int connection, const char *session, const char *failure);

struct request_answer {
    char *session; /* NULL if no collector has answered */
    bool is_own;   /* the collector is this user's, so its word can be acted on */
};

/* Waits for the snapshot. False if the collector could not take it. */
bool request_socket_ask(pid_t pid, struct request_answer *answer, GError **error);
