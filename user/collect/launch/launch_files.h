/*
 * Files that a launched program is given, and the environment variables that lead it to them.
 * They are libmemtrace and the Python package. The program must bear finding the files gone.
 */
#pragma once

#include "collect/launch/launch.h"
#include "collect/pipeline/recording.h"

struct launch_files;

/*
 * Before launch_release(). `session` may be NULL. If no folder will take the files, notes that and
 * returns NULL.
 */
struct launch_files *launch_files_give(const struct launch *launch,
                                       const struct collect_options *options, const char *session,
                                       struct recording *recording, struct notes *notes);
/* `may_be_sought`: processes that have the variables may run on. `files` may be NULL. */
void launch_files_remove(struct launch_files *files, bool may_be_sought);
