/* Reads a CSV file of events, memtrace's or msMemScope's, as a session. */
#pragma once

#include "session/reader.h"

/* A file that is opened again at once is not converted again, nor are its flaws logged. */
struct session_reader *events_import(const char *path, GError **error);

/* The INFO_ENGINE of a session that was made from its CSV. */
#define MSMEMSCOPE_ENGINE "msMemScope"
