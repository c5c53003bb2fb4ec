/*
 * The temporary folder for a launched program's files. It goes where no other user can write if it
 * can: elsewhere its name must stay taken for as long as a process might load code from it.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct launch_folder;

/*
 * Makes one in `parent`, and clears away those there whose memtrace was killed and whose program
 * has ended. NULL if it cannot be made, or no library could be loaded from it.
 */
struct launch_folder *launch_folder_new(const char *parent, pid_t program);
/* Absolute, as the program may move, and with nothing that a list or dlopen() would interpret. */
const char *launch_folder_path(const struct launch_folder *folder);
/* `may_be_sought`: processes that know the path may run on. */
void launch_folder_remove(struct launch_folder *folder, bool may_be_sought);
