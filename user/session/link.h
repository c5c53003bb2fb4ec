/*
 * How the reader of a session reaches the collector that is writing it. The collector listens on an
 * abstract Unix socket that is named after the session's file. A request is one byte. Both sides
 * deal only with the file's owner, root and their own user. The Python package's _window.py is a
 * client too.
 */
#pragma once

#include <stdbool.h>

enum link_request {
    LINK_FLUSH = 'F',   /* one byte comes back once all events so far are in the file, with names */
    LINK_WINDOWS = 'W', /* the connection is handed to `memtrace windows` (cli/windows.c) */
};

/* `file` is the session's records, here and below. Returns a nonblocking socket; or -1. */
int session_link_listen(int file);
bool session_link_trusts(int connection, int file);
/* Waits for LINK_FLUSH. False if no collector is recording the session, or none answers in time. */
bool session_link_flush(int file);
