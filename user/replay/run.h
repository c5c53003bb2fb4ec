/* Which sessions a folder stands for. A run is one session, or one for each rank of a job. */
#pragma once

#include "base/error.h"

/*
 * `input` itself if it is no folder of sessions, else those of the newest run in it, by rank. The
 * choice is logged. Free it with g_strfreev().
 */
char **run_choose(const char *input, GError **error);
/* The same for every session in `input` and its subfolders, by name. */
char **run_list_all(const char *input, GError **error);
