#include "process/module.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "base/arrays.h"
#include "base/foreign_file.h"

#define VDSO "[vdso]"
#define DELETED " (deleted)"
/* Each keeps several of the mappings, 65,530 by default, that Linux allows memtrace. */
#define MAX_MODULES 8192

struct module_cache {
    GHashTable *modules; /* by the identity of the file */
    GQueue untaken;
    uint32_t last_id;
    uint64_t clock;   /* for `last_use` */
    char *our_mounts; /* the name of that namespace */
};

static int compare_address_to_range(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const struct code_range *range = element;
    return address < range->start ? -1 : address >= range->end;
}

const struct code_range *code_range_at(const GArray *code, uint64_t address)
{
    return code->len ? bsearch(&address, code->data, code->len, sizeof(struct code_range),
                               compare_address_to_range)
                     : NULL;
}

bool code_range_holds(const struct code_range *range, uint64_t address)
{
    return address + range->bias >= range->start && address + range->bias < range->end;
}

static void clear_module(void *pointer)
{
    struct module *module = pointer;
    g_clear_pointer(&module->sites, g_array_unref);
    g_clear_pointer(&module->allocator_code, g_array_unref);
    g_clear_pointer(&module->python, cpython_free);
    elf_file_unref(module->file);
    close_fd(&module->root_fd);
    g_free(module->identity);
}

const struct module *module_ref(const struct module *module)
{
    return g_atomic_rc_box_acquire((struct module *)module);
}

void module_unref(const struct module *module)
{
    g_atomic_rc_box_release_full((void *)module, clear_module);
}

bool module_is_evicted(const struct module *module)
{
    return g_atomic_int_get(&module->is_evicted);
}

static void clear_range(void *range)
{
    const struct module *module = ((struct code_range *)range)->module;
    if (module)
        module_unref(module);
}

GArray *code_ranges_copy(const GArray *code)
{
    GArray *copy = g_array_copy((GArray *)code);
    g_array_set_clear_func(copy, clear_range);
    FOR_EACH_IN (const struct code_range, range, copy)
        if (range->module)
            module_ref(range->module);
    return copy;
}

struct module_cache *module_cache_new(void)
{
    struct module_cache *cache = g_new(struct module_cache, 1);
    *cache = (struct module_cache){
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)module_unref),
        .our_mounts = procfs_link(getpid(), "ns/mnt")};
    return cache;
}

void module_cache_free(struct module_cache *cache)
{
    g_hash_table_unref(cache->modules);
    g_queue_clear(&cache->untaken);
    g_free(cache->our_mounts);
    g_free(cache);
}

/* A mount belongs to one namespace, so this takes one look-up in /proc. Since Linux 5.8. */
static bool shares_root_mount(pid_t tid)
{
    g_autofree char *root = g_strdup_printf("/proc/%d/root", tid);
    struct statx ours, theirs;
    return statx(AT_FDCWD, "/", 0, STATX_INO | STATX_MNT_ID, &ours) == 0 &&
           statx(AT_FDCWD, root, 0, STATX_INO | STATX_MNT_ID, &theirs) == 0 &&
           (ours.stx_mask & theirs.stx_mask & STATX_MNT_ID) &&
           ours.stx_mnt_id == theirs.stx_mnt_id && ours.stx_ino == theirs.stx_ino &&
           ours.stx_dev_minor == theirs.stx_dev_minor;
}

static int open_foreign_root(const struct module_cache *cache, pid_t tid)
{
    if (shares_root_mount(tid))
        return -1;
    struct stat ours, theirs;
    OWNED_FD root = procfs_open(tid, "root", O_PATH);
    g_autofree char *their_mounts = procfs_link(tid, "ns/mnt");
    bool same = !g_strcmp0(cache->our_mounts, their_mounts) && stat("/", &ours) == 0 &&
                fstat(root, &theirs) == 0 && ours.st_dev == theirs.st_dev &&
                ours.st_ino == theirs.st_ino;
    return same ? -1 : g_steal_fd(&root);
}

static const struct module *add_module(struct module_cache *cache, const char *identity,
                                       struct elf_file *file, int root_fd)
{
    struct module *module = g_atomic_rc_box_new(struct module);
    *module = (struct module){
        .id = ++cache->last_id,
        .identity = g_strdup(identity),
        .last_use = ++cache->clock,
        .file = file,
        .python = cpython_find(file),
        .root_fd = root_fd,
    };
    if (g_str_has_prefix(elf_file_soname(file), "ld-linux"))
        module->loader_debug = elf_file_variable(file, "_r_debug");
    g_hash_table_insert(cache->modules, module->identity, module);
    g_queue_push_tail(&cache->untaken, module);
    return module;
}

static const struct module *find_module(struct module_cache *cache, const char *identity)
{
    struct module *module = g_hash_table_lookup(cache->modules, identity);
    if (module)
        module->last_use = ++cache->clock;
    return module;
}

/* Every 64-bit process has the same one, so ours serves. */
static const struct module *get_vdso(struct module_cache *cache, const struct region *region,
                                     GError **error)
{
    const struct module *known = find_module(cache, VDSO);
    if (known)
        return known;
    g_autoptr(GArray) ours = procfs_regions(getpid());
    for (guint i = 0; ours && i < ours->len; i++) {
        const struct region *own = &g_array_index(ours, struct region, i);
        if (own->start != getauxval(AT_SYSINFO_EHDR))
            continue;
        struct elf_file *file =
            elf_file_from_memory((void *)own->start, own->end - own->start, region->path, NULL);
        if (file)
            return add_module(cache, VDSO, file, -1);
    }
    error_set(error, ENOEXEC, "the vDSO cannot be read");
    return NULL;
}

static const struct module *fail_to_open(const struct region *region, GError **error)
{
    if (errno == ENODEV || region->shared) /* code that a JIT compiler writes */
        errno = ENOEXEC;
    error_set_errno(error, "cannot open %s", region->path);
    return NULL;
}

const struct module *module_cache_get(struct module_cache *cache, pid_t tid,
                                      const struct region *region, GError **error)
{
    if (!strcmp(region->path, VDSO))
        return get_vdso(cache, region, error);

    OWNED_FD located = procfs_locate_region(tid, region);
    struct stat status;
    if (located < 0 || fstat(located, &status) != 0)
        return fail_to_open(region, error);
    g_autofree char *identity =
        g_strdup_printf("%lu %lu %ld %ld.%ld", status.st_dev, status.st_ino, status.st_size,
                        status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    const struct module *known = find_module(cache, identity);
    if (known)
        return known;
    OWNED_FD fd = foreign_file_open(located);
    if (fd < 0)
        return fail_to_open(region, error);
    if (module_cache_count(cache) >= MAX_MODULES) {
        error_set(error, EMFILE, "A program or library came while %d others were in use",
                  MAX_MODULES);
        return NULL;
    }

    size_t cut = g_str_has_suffix(region->path, DELETED) ? strlen(DELETED) : 0;
    g_autofree char *path = g_strndup(region->path, strlen(region->path) - cut);
    struct elf_file *file = elf_file_open(fd, path, error);
    if (file && !elf_file_check_machine(file, error))
        g_clear_pointer(&file, elf_file_unref);
    if (file)
        return add_module(cache, identity, file, open_foreign_root(cache, tid));
    if (error && !(*error)->code)
        (*error)->code = ENOEXEC;
    return NULL;
}

const struct module *module_cache_add(struct module_cache *cache, struct elf_file *file)
{
    struct module *module = g_atomic_rc_box_new(struct module);
    *module = (struct module){.identity = g_strdup_printf("%p", module),
                              .file = elf_file_ref(file),
                              .python = cpython_find(file),
                              .root_fd = -1};
    g_hash_table_insert(cache->modules, module->identity, module);
    return module;
}

struct module *module_cache_take_new(struct module_cache *cache)
{
    return g_queue_pop_head(&cache->untaken);
}

unsigned module_cache_count(const struct module_cache *cache)
{
    return g_hash_table_size(cache->modules);
}

static int compare_last_uses(const void *left, const void *right)
{
    const struct module *a = *(void *const *)left, *b = *(void *const *)right;
    return (a->last_use > b->last_use) - (a->last_use < b->last_use);
}

GPtrArray *module_cache_evict(struct module_cache *cache, const GPtrArray *codes, unsigned spared)
{
    uint64_t now = ++cache->clock;
    for (guint i = 0; i < codes->len; i++)
        FOR_EACH_IN (const struct code_range, range, (const GArray *)codes->pdata[i])
            if (range->module)
                ((struct module *)range->module)->last_use = now;
    for (const GList *each = cache->untaken.head; each; each = each->next)
        ((struct module *)each->data)->last_use = now;

    GPtrArray *unused = g_ptr_array_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, cache->modules);
    for (struct module *module; g_hash_table_iter_next(&each, NULL, (void **)&module);)
        if (module->last_use != now)
            g_ptr_array_add(unused, module);
    g_ptr_array_sort(unused, compare_last_uses);
    g_ptr_array_set_size(unused, (int)(unused->len - MIN(spared, unused->len)));
    for (guint i = 0; i < unused->len; i++) {
        struct module *module = unused->pdata[i];
        g_atomic_int_set(&module->is_evicted, true);
        g_hash_table_steal(cache->modules, module->identity);
    }
    return unused;
}
