/* Each test starts with a new session in a folder of its own, and must leave nothing else there. */
#pragma once

#include <glib/gstdio.h>

#include "session/format.h"
#include "session/reader.h"
#include "session/writer.h"
#include "tests/unit/session_sample.h"
#include "tests/unit/suite.h"

#define AT(records, index) (&g_array_index(records, struct record, index))
#define ASSERT_HAS(text, part) ck_assert_msg(strstr(text, part), "no '%s' in: %s", part, text)

extern char *parent, *file;
extern const char *folder;
extern struct session_writer *writer;

void start_session(uint64_t size_limit);
void end_session(void);
GStatBuf status_of(const char *path);
void write_range(const GArray *records, size_t from, size_t to);
void replace_file(const void *bytes, size_t size);
void assert_same(const struct record *got, const struct record *written);
/* Reads to the end, which must give a prefix of `records`; returns its length. */
size_t read_prefix(struct session_reader *reader, const GArray *records, enum session_state state);
size_t open_and_read(const GArray *records, enum session_state state);
void assert_refused(const char *path, const char *reason);
enum session_state final_state(void);
void add_session_fixture(TCase *tests);
