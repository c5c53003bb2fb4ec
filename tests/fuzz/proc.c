/* The files of /proc. The kernel writes them, but the traced program chooses names and paths. */
#include "collect/process/launcher.h"
#include "collect/process/memory_gauge.h"
#include "collect/process/procfs.h"
#include "tests/fuzz/fuzz.h"

#define NO_PID 99999999

static struct input contents;

gboolean __real_g_file_get_contents(const char *path, char **text, gsize *size, GError **error);
gboolean __wrap_g_file_get_contents(const char *path, char **text, gsize *size, GError **error);

/* A double for the kernel: every file of that process holds the input. */
gboolean __wrap_g_file_get_contents(const char *path, char **text, gsize *size, GError **error)
{
    if (!g_str_has_prefix(path, "/proc/" G_STRINGIFY(NO_PID) "/"))
        return __real_g_file_get_contents(path, text, size, error);
    *text = input_text(contents);
    if (size)
        *size = contents.size;
    return TRUE;
}

static void run(struct input input)
{
    contents = input;
    g_autoptr(GArray) regions = procfs_regions(NO_PID);
    g_autofree char *job = NULL, *command_line = procfs_command_line(NO_PID);
    launcher_place(NO_PID, &job);
    procfs_stat(NO_PID, &(struct process_stat){0});
    struct memory_gauge gauge = {0};
    memory_gauge_read(&gauge, NO_PID, (struct own_memory){4096, 4096}, true);
    g_assert_true(gauge.last.peak_rss >= gauge.last.rss);
}

#define TEN " 1 2 3 4 5 6 7 8 9 10"

const struct fuzz_target proc_target = {
    run, .texts = TEXTS("1000-2000 r-xp 00001000 fe:01 12   /a b (deleted)\n"
                        "3000-4000 ---s 00000000 00:00 0 \n",
                        "7 (a) b) S" TEN TEN TEN TEN TEN "\n",
                        "Name:\ta\nVmSize:\t 9 kB\nVmHWM:\t8 kB\nVmRSS:\t7 kB\nPss: 1 kB\n",
                        "RANK=3", "SLURM_JOB_ID=12")};
