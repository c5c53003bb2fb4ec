/* What /proc says about a process. Any live thread's id serves, as the first thread may be gone. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

struct region {
    uint64_t start, end, offset;
    uint64_t device, inode;
    bool executable, accessible, shared, writable;
    char *path; /* empty when anonymous */
};

#define TASK_IS_EXITING 0x4
#define TASK_IS_IO_WORKER 0x10     /* io_uring's */
#define TASK_IS_USER_WORKER 0x4000 /* vhost's too */

struct process_stat {
    char state;
    pid_t parent;
    uint64_t flags; /* the kernel's PF_ flags */
    uint64_t start_time, start_stack, start_brk;
    int exit_status; /* of a zombie, as wait() gives it */
};

/* These yield NULL, -1 or false once the thread is gone, with errno set. */
char *procfs_read(pid_t tid, const char *name, size_t *length);
char *procfs_link(pid_t tid, const char *name);
int procfs_open(pid_t tid, const char *name, int flags);
bool procfs_stat(pid_t tid, struct process_stat *stat);
/* struct region, in rising order. */
GArray *procfs_regions(pid_t tid);
GArray *procfs_parse_regions(char *maps); /* which may be NULL, and is changed */
GArray *procfs_regions_new(void);
/* Parses the whole lines of `maps`, which is changed, and returns their length. */
size_t procfs_add_regions(GArray *regions, char *maps);
/* NULL if none holds the address, or `regions` is NULL. */
const struct region *region_at(const GArray *regions, uint64_t address);
/* All of a file that is open already; `fd` may be -1. */
char *procfs_read_again(int fd);
/*
 * The file that a region maps, even if it has been replaced or lies in another mount namespace, for
 * foreign_file_open().
 */
int procfs_locate_region(pid_t tid, const struct region *region);

/* The number after "\nKEY:" in a file such as status, or 0. */
uint64_t procfs_field(const char *text, const char *key, unsigned base);
uint64_t procfs_status_field(pid_t tid, const char *key, unsigned base);
/* From a thread's status, which may be NULL: its id in its own PID namespace; or else `tid`. */
pid_t procfs_inner_id(const char *status, pid_t tid);

/* These hold pid_t, and are empty once the process is gone. */
GArray *procfs_threads(pid_t pid);
GArray *procfs_children(pid_t pid);
/* A thread that has not exited, the first for choice; or 0. */
pid_t procfs_live_thread(pid_t pid);
/* Whether it has ended, is exiting or has been sent SIGKILL. */
bool procfs_is_dying(pid_t pid);
/* As the process was started; empty once it is gone. */
char **procfs_environment(pid_t tid);
/* The arguments, joined by spaces. Never NULL. */
char *procfs_command_line(pid_t tid);
