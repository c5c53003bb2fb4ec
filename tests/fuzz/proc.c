/* The files of /proc. The kernel writes them, but the traced program chooses names and paths. */
#include <sys/mman.h>
#include <unistd.h>

#include "process/launcher.h"
#include "process/memory_gauge.h"
#include "process/procfs.h"
#include "tests/fuzz/fuzz.h"

#define NO_PID 99999999

static struct input contents;

int __real_open(const char *path, int flags, mode_t mode);
int __wrap_open(const char *path, int flags, mode_t mode);

/* The kernel escapes any newline in a path. */
static char *maps_text(void)
{
    g_autofree char *path = g_strdelimit(input_text(contents), "\n", '?');
    return g_strdup_printf("1000-2000 r-xp 00001000 fe:01 12   %s\n", path);
}

/* A double for the kernel: every file of that process holds the input, and maps as a path. */
int __wrap_open(const char *path, int flags, mode_t mode)
{
    if (!g_str_has_prefix(path, "/proc/" G_STRINGIFY(NO_PID) "/"))
        return __real_open(path, flags, mode);
    bool is_maps = g_str_has_suffix(path, "/maps");
    g_autofree char *text = is_maps ? maps_text() : input_text(contents);
    size_t size = is_maps ? strlen(text) : contents.size;
    int fd = memfd_create("proc", MFD_CLOEXEC);
    g_assert_true(pwrite(fd, text, size, 0) == (ssize_t)size);
    return fd;
}

static void run(struct input input)
{
    contents = input;
    g_autoptr(GArray) regions = procfs_regions(NO_PID);
    const struct region *region = (const struct region *)regions->data;
    g_assert_true(regions->len == 1 && region->end == 0x2000 && region->inode == 12);
    g_autofree char *job = NULL, *command_line = procfs_command_line(NO_PID);
    launcher_place(NO_PID, &job);
    procfs_stat(NO_PID, &(struct process_stat){0});
    struct memory_gauge gauge = {0};
    memory_gauge_read(&gauge, NO_PID, (struct own_memory){4096, 4096}, true);
    memory_gauge_clear(&gauge);
    g_assert_true(gauge.last.peak_rss >= gauge.last.rss);
}

#define TEN " 1 2 3 4 5 6 7 8 9 10"

const struct fuzz_target proc_target = {
    run, .texts = TEXTS("/a b (deleted)", "7 (a) b) S" TEN TEN TEN TEN TEN "\n",
                        "Name:\ta\nVmSize:\t 9 kB\nVmHWM:\t8 kB\nVmRSS:\t7 kB\nPss: 1 kB\n",
                        "RANK=3", "SLURM_JOB_ID=12")};
