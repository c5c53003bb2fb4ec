/* The collector's side of watch_request.h, for an image that has a recorder. */
#pragma once

#include "abi/event.h"
#include "abi/watch_request.h"
#include "process/tracee.h"

typedef void watch_request_server(const struct watch_request *request, const uint64_t *frames,
                                  void *context);

/* Calls `serve` with a checked copy of each request that waits. */
void watch_requests_serve(const struct tracee *tracee, watch_request_server *serve, void *context);
/* From now on, asks for each allocation. Call it again when addresses may mean other code. */
void watch_requests_want_allocations(const struct tracee *tracee);
/* No request is wanted for the sake of this frame. */
void watch_requests_clear_frame(const struct tracee *tracee, uint64_t ip);
/* Adds 1 or -1 to the watches that want to know of the block's release, whatever its size. */
void watch_requests_count_block(const struct tracee *tracee, uint64_t block, int change);

/*
 * For a --watch, by its index, that is too large for the hardware. It begins and ends at a thread's
 * next event or wait. Returns the watch's number, or 0 if the trapper cannot take it.
 */
unsigned trapper_begin_watch(const struct tracee *tracee, uint64_t start, uint64_t size,
                             unsigned spec);
void trapper_end_watch(const struct tracee *tracee, unsigned watch);
