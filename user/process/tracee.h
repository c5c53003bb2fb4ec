/* One traced address space, as the controlling thread knows it. */
#pragma once

#include "machine/constants.h"
#include "process/memory_gauge.h"
#include "process/module.h"
#include "process/new_code.h"
#include "process/page_scan.h"

struct tracee {
    uint32_t id;
    pid_t pid;
    pid_t anchor; /* a live thread, through which the process is reached */
    char *name;
    int memory_fd;
    GArray *code;       /* struct code_range, in rising order */
    GArray *own_areas;  /* struct code_area; NULL until memtrace has code there */
    guint new_code_end; /* no range from this one on is new */
    /* While its only thread is held at its exec or fork, its mappings as they were then. */
    GArray *first_regions;
    bool has_inherited_code;            /* which the next update takes for new */
    bool has_lost_code, has_new_python; /* at the latest update */
    uint64_t loader_debug;              /* as a module's, at run time */
    struct new_code new_code;
    bool has_allocator;
    bool has_control_hooks;  /* on its loader, at least; see control.h */
    bool has_libc_hooks;     /* all the others too */
    bool has_go;             /* whose runtime makes its system calls itself */
    bool is_exiting;         /* it has asked to, so its hooks need not be removed */
    pid_t loading_thread;    /* while one waits at a change of libraries; or 0 */
    int maps_fd, pagemap_fd; /* after tracee_keep_access(); or -1 */
    struct memory_gauge gauge;
    struct page_scan *page_scan; /* a pass that has begun; or NULL */
    uint64_t next_page_scan;
    /* The engines' own. A process has both under the uprobe engine, for its control hooks. */
    uint64_t trapper, slot_table; /* their addresses; or 0 */
    struct recorder_instance *recorder_instance;
    struct uprobe_state *uprobe_state;
};

/* Fails for a process that is gone, out of reach or of another architecture (code ENOEXEC). */
struct tracee *tracee_open(pid_t pid, pid_t anchor, GError **error);
void tracee_free(struct tracee *tracee);

/* Opens the files of /proc that are refused once a process is undumpable. */
void tracee_keep_access(struct tracee *tracee);
/* As procfs_regions(). */
GArray *tracee_regions(const struct tracee *tracee);
/*
 * Goes on with the scan of its pages, if that is due, and returns the scan once it is over. The
 * `sharers` processes together get a small share of a processor. `is_last` makes a whole new one.
 */
struct page_scan *tracee_scan_pages(struct tracee *tracee, unsigned sharers, bool is_last);

bool tracee_read(const struct tracee *tracee, uint64_t address, void *bytes, size_t size);
bool tracee_write(const struct tracee *tracee, uint64_t address, const void *bytes, size_t size);
bool tracee_has_loader(const struct tracee *tracee);
/* False after an exec or the last thread's exit. */
bool tracee_exists(const struct tracee *tracee);

/*
 * Brings `code` up to date with `regions`, which are those below `limit`, and returns whether it
 * changed. For each new file that cannot be read, `problems` gains a message.
 */
bool tracee_update_code(struct tracee *tracee, const GArray *regions, uint64_t limit,
                        struct module_cache *modules, GPtrArray *problems);
/* For a forked child, which may be unable to reach the files: its parent's ranges, all new. */
void tracee_inherit_code(struct tracee *tracee, const struct tracee *parent);
/* Whether these bytes of a range are in memory what they are in the file, uprobes aside. */
bool tracee_code_is_intact(const struct tracee *tracee, const struct code_range *range,
                           uint64_t address, size_t size);
