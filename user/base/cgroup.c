#include "base/cgroup.h"

#include <string.h>
#include <unistd.h>

#include "base/numbers.h"

struct cgroup_path cgroup_path_parse(const char *listing)
{
    g_autofree char *lines = g_strconcat("\n", listing, NULL);
    /* Where both are mounted, v2 has only the controllers that v1 lacks. */
    bool is_v1 = strstr(lines, ":memory:/");
    char *path = strstr(lines, is_v1 ? ":memory:/" : "\n0::/");
    GPtrArray *folders = g_ptr_array_new();
    if (path) {
        path = strchr(path, '/');
        path[path[1] == '\n' ? 0 : strcspn(path, "\n")] = '\0';
    }
    /* Such a one lies outside memtrace's cgroup namespace. */
    if (path && !g_str_has_prefix(path, "/..")) {
        for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
            *end = '\0';
            g_ptr_array_add(folders,
                            g_strconcat("/sys/fs/cgroup", is_v1 ? "/memory" : "", path, NULL));
        }
    }
    g_ptr_array_add(folders, NULL);
    return (struct cgroup_path){is_v1, (char **)g_ptr_array_free(folders, FALSE)};
}

void cgroup_path_clear(struct cgroup_path *path)
{
    g_clear_pointer(&path->folders, g_strfreev);
}

char *cgroup_read(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : NULL;
}

uint64_t cgroup_number(const char *folder, const char *name, uint64_t otherwise)
{
    g_autofree char *text = cgroup_read(folder, name);
    return text && g_ascii_isdigit(*text) ? g_ascii_strtoull(text, NULL, 10) : otherwise;
}

uint64_t cgroup_field(const char *text, const char *key)
{
    size_t length = strlen(key);
    for (const char *found = text; found && (found = strstr(found, key)); found += length)
        if ((found == text || found[-1] == '\n') && g_ascii_isspace(found[length]))
            return g_ascii_strtoull(found + length, NULL, 10);
    return 0;
}

struct cgroup_memory cgroup_memory_read(const char *folder, bool is_v1)
{
    uint64_t machine = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    uint64_t limit = cgroup_number(folder, is_v1 ? "memory.limit_in_bytes" : "memory.max", machine);
    if (limit >= machine)
        return (struct cgroup_memory){0};
    uint64_t usage = cgroup_number(folder, is_v1 ? "memory.usage_in_bytes" : "memory.current", 0);
    g_autofree char *stat = cgroup_read(folder, "memory.stat");
    /* v1 does not divide the kernel's memory, most of which is usually its caches of files. */
    uint64_t caches =
        is_v1
            ? cgroup_field(stat, "total_inactive_file") + cgroup_field(stat, "total_active_file") +
                  cgroup_number(folder, "memory.kmem.usage_in_bytes", 0)
            : cgroup_field(stat, "inactive_file") + cgroup_field(stat, "active_file") +
                  cgroup_field(stat, "slab_reclaimable");
    uint64_t swapped = is_v1 ? cgroup_field(stat, "total_swap")
                             : excess(cgroup_number(folder, "memory.swap.current", 0),
                                      cgroup_field(stat, "swapcached"));
    return (struct cgroup_memory){MAX(limit, 1), excess(usage, caches), swapped};
}

uint64_t cgroup_swap_limit(const char *folder, bool is_v1)
{
    if (!is_v1)
        return cgroup_number(folder, "memory.swap.max", UINT64_MAX);
    uint64_t both = cgroup_number(folder, "memory.memsw.limit_in_bytes", UINT64_MAX);
    /* For no limit, v1 gives the highest multiple of a page. */
    return both > INT64_MAX / 2 ? UINT64_MAX
                                : excess(both, cgroup_number(folder, "memory.limit_in_bytes", 0));
}
