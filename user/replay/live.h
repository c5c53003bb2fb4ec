/*
 * A replay that one thread feeds while a program is being recorded, and that others read.
 * The feeder does not wait for a reader: its records are queued until the reader unlocks.
 */
#pragma once

#include "replay/replay.h"
#include "session/writer.h"

struct live_replay;

struct live_replay *live_replay_new(void);
void live_replay_free(struct live_replay *live);

/* Before the first record: keeps an image's ledgers open while its interpreter shuts down. */
void live_replay_ignore_shutdown(struct live_replay *live);

/* For session_writer_set_tap(). */
struct record_tap live_replay_tap(struct live_replay *live);

/*
 * The replay stands still until it is unlocked. It holds all that was written before the last
 * session_writer_publish() that found it unlocked, so: recording_catch_up(), then this. A frame's
 * name comes some time after the frame. Never keep the lock while waiting for anything: past a
 * million records the feeder does wait. Observers are called with the lock held, by the feeder.
 */
struct replay *live_replay_lock(struct live_replay *live);
void live_replay_unlock(struct live_replay *live);
/* Applies the queued records. Only once the feeder has stopped. */
void live_replay_settle(struct live_replay *live);
