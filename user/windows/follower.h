/*
 * Reads a running session as it grows, each record once, and analyzes windows of one process in it.
 * A window begins and ends at the moment of a call, and windows may overlap.
 */
#pragma once

#include "analyzers/core/registry.h"
#include "base/error.h"
#include "windows/slice.h"

struct follower;

struct followed_window {
    struct replay *replay;
    struct analysis *analysis;
    struct slice *slice;
};

struct follower *follower_new(const char *session, uint32_t pid, GError **error);
void follower_free(struct follower *follower);
DEFINE_OWNED(follower, follower_free)

/* Reads up to now. Fails unless the process is still being recorded. */
bool follower_catch_up(struct follower *follower, GError **error);

/* These need a follower_catch_up() that has succeeded. */
bool follower_is_paused(const struct follower *follower);
/* Replaces any window of that number. */
struct followed_window *follower_open(struct follower *follower, uint32_t number);
/* Or NULL. */
struct followed_window *follower_find(const struct follower *follower, uint32_t number);
void follower_close(struct follower *follower, uint32_t number);
