/* A record sink whose records are kept as text, for the tests of the collector. */
#pragma once

#include "collect/ledgers/record_sink.h"
#include "tests/unit/suite.h"

extern struct record_sink transcript_record_sink;

void add_transcript_fixture(TCase *tests);
/*
 * The records since the last call, joined by spaces: +ADDRESS:SIZE for an allocation, -ADDRESS for
 * a release (with :SIZE if it has one) and !SIZE for a failure, each followed by @THREAD;
 * pause:IMAGE and resume:IMAGE; gap and remark; stack:FIRST+COUNT and the like for forgotten ids.
 * Addresses and sizes are hexadecimal.
 */
const char *transcript_take(void);

#define ASSERT_RECORDED(expected) ck_assert_str_eq(transcript_take(), expected)
