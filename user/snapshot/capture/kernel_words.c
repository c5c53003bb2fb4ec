#include "snapshot/capture/kernel_words.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

struct kernel_objects {
    pid_t tid;
    bool are_hidden;
    GPtrArray *epolls, *rings; /* the names of their files in /proc/PID */
};

struct kernel_objects *kernel_objects_find(pid_t tid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/fd", tid);
    DIR *folder = opendir(path);
    struct kernel_objects *objects = g_new(struct kernel_objects, 1);
    *objects = (struct kernel_objects){tid, !folder, g_ptr_array_new_with_free_func(g_free),
                                       g_ptr_array_new_with_free_func(g_free)};
    if (!folder)
        return objects;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char target[32] = "";
        if (entry->d_type != DT_LNK ||
            readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) < 0)
            continue;
        GPtrArray *list = !strcmp(target, "anon_inode:[eventpoll]")  ? objects->epolls
                          : !strcmp(target, "anon_inode:[io_uring]") ? objects->rings
                                                                     : NULL;
        if (list)
            g_ptr_array_add(list, g_strconcat("fdinfo/", entry->d_name, NULL));
    }
    closedir(folder);
    return objects;
}

void kernel_objects_free(struct kernel_objects *objects)
{
    g_ptr_array_unref(objects->epolls);
    g_ptr_array_unref(objects->rings);
    g_free(objects);
}

/* From each line of a file that begins with `prefix`, the hexadecimal number after `label`. */
static void add_words(GArray *words, pid_t tid, const char *name, const char *prefix,
                      const char *label)
{
    g_autofree char *text = procfs_read(tid, name, NULL);
    char *rest = text;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        const char *found = g_str_has_prefix(line, prefix) ? strstr(line, label) : NULL;
        uint64_t word = found ? strtoull(found + strlen(label), NULL, 16) : 0;
        if (word)
            g_array_append_val(words, word);
    }
}

/* A request that completes many times upsets the counts, but waits in the list of polls. */
static bool has_requests(pid_t tid, const char *ring)
{
    g_autofree char *text = procfs_read(tid, ring, NULL);
    return !text || !strstr(text, "\nSqHead:") || strstr(text, " op=") ||
           procfs_field(text, "SqHead", 10) != procfs_field(text, "CqTail", 10);
}

bool kernel_has_aio(const GArray *regions)
{
    FOR_EACH_IN (const struct region, region, regions)
        if (g_str_has_prefix(region->path, "/[aio]"))
            return true;
    return false;
}

const char *kernel_words_read(struct address_space *space, const struct kernel_objects *objects)
{
    for (guint i = 0; i < objects->epolls->len; i++)
        add_words(space->kernel_words, objects->tid, objects->epolls->pdata[i], "tfd:", " data:");
    add_words(space->kernel_words, objects->tid, "timers", "signal:", "/");
    if (objects->are_hidden)
        return "its descriptors, in which the kernel may keep pointers, cannot be read";
    for (guint i = 0; i < objects->rings->len; i++)
        if (has_requests(objects->tid, objects->rings->pdata[i]))
            return "requests in its io_uring may hold pointers";
    return kernel_has_aio(space->regions) ? "its asynchronous I/O requests may hold pointers"
                                          : NULL;
}
