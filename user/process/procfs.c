#include "process/procfs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "base/foreign_file.h"

#define FIRST_READ 4096

/* Counted from the state, which follows the name in /proc/PID/stat. */
enum {
    STAT_STATE,
    STAT_PARENT,
    STAT_FLAGS = 6,
    STAT_START_TIME = 19,
    STAT_START_STACK = 25,
    STAT_START_BRK = 44,
    STAT_EXIT_STATUS = 49
};

/* Straight into one buffer, as some files are read many times for each process. */
static char *read_rest(int fd, size_t *length)
{
    size_t size = 0, room = FIRST_READ;
    g_autofree char *text = g_malloc(room + 1);
    for (ssize_t got; (got = read(fd, text + size, room - size)) != 0;) {
        if (got < 0 && errno != EINTR)
            return NULL;
        size += MAX(got, 0);
        if (size == room)
            text = g_realloc(text, (room *= 2) + 1);
    }
    text[size] = '\0';
    if (length)
        *length = size;
    return g_steal_pointer(&text);
}

char *procfs_read(pid_t tid, const char *name, size_t *length)
{
    OWNED_FD fd = procfs_open(tid, name, O_RDONLY);
    return fd < 0 ? NULL : read_rest(fd, length);
}

char *procfs_read_again(int fd)
{
    return lseek(fd, 0, SEEK_SET) == 0 ? read_rest(fd, NULL) : NULL;
}

char *procfs_link(pid_t tid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", tid, name);
    return g_file_read_link(path, NULL);
}

int procfs_open(pid_t tid, const char *name, int flags)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", tid, name);
    return open(path, flags | O_CLOEXEC);
}

bool procfs_stat(pid_t tid, struct process_stat *stat)
{
    g_autofree char *text = procfs_read(tid, "stat", NULL);
    const char *name_end = text ? g_strrstr(text, ") ") : NULL;
    if (!name_end)
        return false;
    g_auto(GStrv) fields = g_strsplit(name_end + 2, " ", -1);
    if (g_strv_length(fields) <= STAT_EXIT_STATUS)
        return false;
    *stat = (struct process_stat){
        .state = fields[STAT_STATE][0],
        .parent = (pid_t)strtol(fields[STAT_PARENT], NULL, 10),
        .flags = strtoull(fields[STAT_FLAGS], NULL, 10),
        .exit_status = (int)strtol(fields[STAT_EXIT_STATUS], NULL, 10),
        .start_time = strtoull(fields[STAT_START_TIME], NULL, 10),
        .start_stack = strtoull(fields[STAT_START_STACK], NULL, 10),
        .start_brk = strtoull(fields[STAT_START_BRK], NULL, 10),
    };
    return true;
}

static void clear_region(void *region)
{
    g_free(((struct region *)region)->path);
}

/* START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH */
static struct region parse_region(char *line)
{
    struct region region;
    region.start = strtoull(line, &line, 16);
    region.end = strtoull(line + 1, &line, 16);
    region.writable = line[2] == 'w';
    region.executable = line[3] == 'x';
    region.accessible = !g_str_has_prefix(line, " ---");
    region.shared = line[4] == 's';
    region.offset = strtoull(line + 5, &line, 16);
    unsigned major = strtoul(line, &line, 16), minor = strtoul(line + 1, &line, 16);
    region.device = makedev(major, minor);
    region.inode = strtoull(line, &line, 10);
    region.path = g_strdup(line + strspn(line, " "));
    return region;
}

GArray *procfs_regions(pid_t tid)
{
    g_autofree char *text = procfs_read(tid, "maps", NULL);
    return procfs_parse_regions(text);
}

GArray *procfs_regions_new(void)
{
    GArray *regions = g_array_new(FALSE, FALSE, sizeof(struct region));
    g_array_set_clear_func(regions, clear_region);
    return regions;
}

size_t procfs_add_regions(GArray *regions, char *maps)
{
    char *line = maps;
    for (char *end; (end = strchr(line, '\n')) && end > line; line = end + 1) {
        *end = '\0';
        struct region region = parse_region(line);
        g_array_append_val(regions, region);
    }
    return line - maps;
}

GArray *procfs_parse_regions(char *maps)
{
    if (!maps || !*maps)
        return NULL;
    GArray *regions = procfs_regions_new();
    procfs_add_regions(regions, maps);
    return regions;
}

static int locate_under_root(pid_t tid, const char *path)
{
    /* After chroot, though not after pivot_root, the path still begins outside. */
    g_autofree char *prefix = procfs_link(tid, "root");
    if (prefix && g_str_has_prefix(path, prefix) && path[strlen(prefix)] == '/')
        path += strlen(prefix);
    OWNED_FD root = procfs_open(tid, "root", O_PATH);
    int fd = root < 0 ? -1 : foreign_file_locate(root, path);
    /* The kernel wrote this path with no links in it, and the inode is checked afterwards. */
    if (fd < 0 && (errno == ENOSYS || errno == EPERM))
        fd = openat(root, path + 1, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    return fd;
}

/* These file systems give stat() another device than maps has. */
static bool hides_device(int fd)
{
    struct statfs system;
    return fstatfs(fd, &system) == 0 &&
           (system.f_type == OVERLAYFS_SUPER_MAGIC || system.f_type == BTRFS_SUPER_MAGIC);
}

int procfs_locate_region(pid_t tid, const struct region *region)
{
    /* First by its path, which the kernel has cached, as entries of /proc are slow to make. */
    OWNED_FD ours = *region->path == '/' ? foreign_file_locate(-1, region->path) : -1;
    struct stat status;
    bool has_inode = ours >= 0 && fstat(ours, &status) == 0 && status.st_ino == region->inode;
    if (has_inode && status.st_dev == region->device)
        return g_steal_fd(&ours);

    g_autofree char *entry =
        g_strdup_printf("map_files/%" PRIx64 "-%" PRIx64, region->start, region->end);
    int fd = procfs_open(tid, entry, O_PATH);
    if (fd >= 0)
        return fd;
    g_autofree char *program = procfs_link(tid, "exe");
    if (!g_strcmp0(program, region->path))
        return procfs_open(tid, "exe", O_PATH);

    OWNED_FD found = locate_under_root(tid, region->path);
    /* Overlay file systems show another device in maps, and then the inodes do not compare. */
    if (found >= 0 && fstat(found, &status) == 0 &&
        (status.st_dev != region->device || status.st_ino == region->inode))
        return g_steal_fd(&found);
    /* Its root may be out of reach, or it may have changed that since it mapped the file. */
    int code = found < 0 ? errno : ESTALE;
    if (has_inode && hides_device(ours))
        return g_steal_fd(&ours);
    errno = code;
    return -1;
}

uint64_t procfs_field(const char *text, const char *key, unsigned base)
{
    g_autofree char *label = g_strdup_printf("\n%s:", key);
    const char *found = text ? strstr(text, label) : NULL;
    return found ? g_ascii_strtoull(found + strlen(label), NULL, base) : 0;
}

uint64_t procfs_status_field(pid_t tid, const char *key, unsigned base)
{
    g_autofree char *status = procfs_read(tid, "status", NULL);
    return procfs_field(status, key, base);
}

static GArray *numbered_entries(const char *path)
{
    GArray *numbers = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        pid_t number = (pid_t)strtol(name, NULL, 10);
        if (number > 0)
            g_array_append_val(numbers, number);
    }
    return numbers;
}

GArray *procfs_threads(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    return numbered_entries(path);
}

static void add_listed_children(pid_t pid, GArray *children)
{
    g_autoptr(GArray) threads = procfs_threads(pid);
    for (guint i = 0; i < threads->len; i++) {
        g_autofree char *name =
            g_strdup_printf("task/%d/children", g_array_index(threads, pid_t, i));
        g_autofree char *text = procfs_read(pid, name, NULL);
        pid_t child;
        for (char *at = text; at && (child = (pid_t)strtol(at, &at, 10));)
            g_array_append_val(children, child);
    }
}

GArray *procfs_children(pid_t pid)
{
    GArray *children = g_array_new(FALSE, FALSE, sizeof(pid_t));
    if (access("/proc/thread-self/children", R_OK) == 0) {
        add_listed_children(pid, children);
        return children;
    }
    /* A kernel built without CONFIG_PROC_CHILDREN. */
    g_autoptr(GArray) everyone = numbered_entries("/proc");
    for (guint i = 0; i < everyone->len; i++) {
        struct process_stat stat;
        pid_t other = g_array_index(everyone, pid_t, i);
        if (procfs_stat(other, &stat) && stat.parent == pid)
            g_array_append_val(children, other);
    }
    return children;
}

pid_t procfs_live_thread(pid_t pid)
{
    g_autoptr(GArray) threads = procfs_threads(pid);
    for (guint i = 0; i < threads->len; i++) {
        struct process_stat stat;
        pid_t tid = g_array_index(threads, pid_t, i);
        if (procfs_stat(tid, &stat) && stat.state != 'Z' && stat.state != 'X')
            return tid;
    }
    return 0;
}

bool procfs_is_dying(pid_t pid)
{
    pid_t tid = procfs_live_thread(pid);
    g_autofree char *status = tid ? procfs_read(tid, "status", NULL) : NULL;
    uint64_t pending = procfs_field(status, "ShdPnd", 16) | procfs_field(status, "SigPnd", 16);
    struct process_stat stat;
    return !status || (pending >> (SIGKILL - 1) & 1) || !procfs_stat(tid, &stat) ||
           (stat.flags & TASK_IS_EXITING);
}

char **procfs_environment(pid_t tid)
{
    size_t length = 0;
    g_autofree char *text = procfs_read(tid, "environ", &length);
    g_autoptr(GStrvBuilder) variables = g_strv_builder_new();
    for (size_t at = 0; text && at < length; at += strlen(text + at) + 1)
        g_strv_builder_add(variables, text + at);
    return g_strv_builder_end(variables);
}

char *procfs_command_line(pid_t tid)
{
    size_t length;
    char *text = procfs_read(tid, "cmdline", &length);
    if (!text)
        return g_strdup("");
    for (size_t i = 0; i < length; i++)
        if (!text[i])
            text[i] = ' ';
    return g_strchomp(text);
}

const struct region *region_at(const GArray *regions, uint64_t address)
{
    for (guint i = 0; regions && i < regions->len; i++) {
        const struct region *region = &g_array_index(regions, struct region, i);
        if (address >= region->start && address < region->end)
            return region;
    }
    return NULL;
}

pid_t procfs_inner_id(const char *status, pid_t tid)
{
    const char *ids = status ? strstr(status, "\nNSpid:") : NULL;
    const char *last = ids ? memrchr(ids, '\t', strcspn(ids + 1, "\n")) : NULL;
    return last ? (pid_t)strtol(last, NULL, 10) : tid;
}
