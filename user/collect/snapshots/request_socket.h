/*
 * How `memtrace snapshot -p PID` reaches the collector that records that process. The collector
 * listens on an abstract Unix socket that is named after the process. The request and the answer
 * are one message each. Only the collector's user, the user who ran it through sudo, and root are
 * served.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

#define MAX_SNAPSHOT_NAME 200

/* Returns a descriptor that does not block; or -1, as when another collector has the name. */
int request_socket_listen(pid_t pid);
/* The next connection of a user who may ask, with the `name` of request_socket_ask(); or -1. */
int request_socket_accept(int listener, char **name);
/* Closes the connection. `failure` is NULL if the snapshot is in the session. */
void request_socket_answer(int connection, const char *session, const char *name,
                           const char *failure);

struct request_answer {
    char *session; /* NULL if no collector has answered */
    char name[MAX_SNAPSHOT_NAME + 1];
    bool is_own; /* the collector is this user's or root's, so its word can be acted on */
};

/*
 * Waits for the snapshot. False if the collector could not take it. `name` is for its moment in the
 * session: NULL for none, and empty for one of the collector's choice.
 */
bool request_socket_ask(pid_t pid, const char *name, struct request_answer *answer, GError **error);
