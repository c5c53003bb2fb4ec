/*
 * A thread that listens for one image's recorder. It also owns the robust futex from which the
 * recorder learns, with no system call, that memtrace has stopped or died.
 */
#pragma once

#include "collect/recording/recording.h"
#include "recorder_memory.h"

struct doorbell;

/* Returns once `process` shows the collector as alive. */
struct doorbell *doorbell_start(struct recorder_process *process, struct recording *recording);
void doorbell_stop(struct doorbell *doorbell);

/* Wakes every thread, in any process, that waits on `word`. */
void futex_wake(uint32_t *word);
