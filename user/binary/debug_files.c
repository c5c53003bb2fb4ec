#include "binary/debug_files.h"

#include <libdeflate.h>
#include <lzma.h>
#include <string.h>
#include <sys/stat.h>

#include "base/foreign_file.h"
#include "base/units.h"
#include "binary/debuginfod.h"
#include "binary/elf_layout.h"

#define DEBUG_ROOT "/usr/lib/debug"
#define MAX_EMBEDDED_BYTES (256 * MIB)

struct query {
    const struct debug_search *search;
    const char *build_id;          /* or empty */
    const uint32_t *crc;           /* checked where either file has no build ID; or NULL */
    const struct elf_file *linker; /* the file that says where to look; or NULL */
    debug_file_test *test;         /* in place of the build ID; or NULL */
    void *context;
    bool needs_debug_data;
    bool saw_other_build;
    struct elf_file *found;
};

static int open_regular(int root_fd, const char *path)
{
    OWNED_FD located = foreign_file_locate(root_fd, path);
    return foreign_file_open(located);
}

/* So that a file cannot have root read for it what its own owner may not. */
static bool may_be_linked_by(const struct elf_file *linker, int fd)
{
    struct stat own, linked;
    return fstat(linker->fd, &own) == 0 && fstat(fd, &linked) == 0 &&
           ((linked.st_mode & S_IROTH) || linked.st_uid == own.st_uid);
}

static bool is_same_build(const struct query *query, struct elf_file *file)
{
    if (query->test)
        return query->test(file, query->context);
    if (query->crc && (!*query->build_id || !*file->build_id))
        return libdeflate_crc32(0, file->image, file->image_size) == *query->crc;
    return !strcmp(query->build_id, file->build_id);
}

static bool has_debug_data(const struct elf_file *file)
{
    return elf_section_named(file, ".debug_info") || elf_section_named(file, ".zdebug_info") ||
           elf_section_named(file, ".symtab");
}

static void try_in_root(struct query *query, int root_fd, const char *path,
                        const struct elf_file *linker)
{
    if (query->found)
        return;
    OWNED_FD fd = open_regular(root_fd, path);
    if (fd < 0 || (linker && !may_be_linked_by(linker, fd)))
        return;
    OWNED(elf_file) *file = elf_file_open(fd, path, NULL);
    if (!file)
        return;
    if (!is_same_build(query, file))
        query->saw_other_build = true;
    else if (!query->needs_debug_data || has_debug_data(file))
        query->found = g_steal_pointer(&file);
}

/* The path is the parts, joined; the last may be NULL. */
static void try_system_path(struct query *query, const char *first, const char *second,
                            const char *third)
{
    g_autofree char *path = g_build_filename(first, second, third, NULL);
    if (query->search->root_fd >= 0)
        try_in_root(query, query->search->root_fd, path, query->linker);
    try_in_root(query, -1, path, query->linker);
}

static void try_symbol_paths(struct query *query, const char *name)
{
    for (const char *const *folder = query->search->symbol_paths; folder && *folder; folder++) {
        g_autofree char *path = g_build_filename(*folder, name, NULL);
        try_in_root(query, -1, path, NULL);
    }
}

/* A symbol path that is a file is meant for one module, so it is no mismatch for the others. */
static void try_named_files(struct query *query)
{
    bool saw_other_build = query->saw_other_build;
    for (const char *const *path = query->search->symbol_paths; path && *path; path++)
        try_in_root(query, -1, *path, NULL);
    query->saw_other_build = saw_other_build;
}

static void try_build_id(struct query *query)
{
    const char *id = query->build_id;
    if (strlen(id) <= 2)
        return;
    try_named_files(query);
    g_autofree char *name = g_strdup_printf(".build-id/%.2s/%s.debug", id, id + 2);
    try_symbol_paths(query, name);
    try_system_path(query, DEBUG_ROOT, name, NULL);

    g_autofree char *cached = debuginfod_cached_path(id);
    if (!cached)
        return;
    g_autofree char *in_cache = g_build_filename(id, "debuginfo", NULL);
    try_symbol_paths(query, in_cache);
    try_in_root(query, -1, cached, NULL);
}

/* As a copy of the whole tree would have it, and then by its name alone. */
static void try_copies(struct query *query, const char *path, const char *suffix)
{
    g_autofree char *whole = g_strconcat(path, suffix, NULL);
    g_autofree char *name = g_path_get_basename(whole);
    try_symbol_paths(query, whole);
    try_symbol_paths(query, name);
}

/* Both kinds of link start with a file name. `rest` is what follows it. */
static const char *read_link(const struct elf_file *file, const char *section, struct cursor *rest)
{
    *rest = elf_section_bytes(file, elf_section_named(file, section));
    const char *name = (const char *)rest->next;
    while (cursor_byte(rest))
        continue;
    return rest->failed ? NULL : name;
}

struct elf_file *debug_file_for(const struct elf_file *file, const struct debug_search *search)
{
    struct query query = {search, file->build_id, .linker = file, .needs_debug_data = true};
    try_build_id(&query);

    struct cursor rest;
    const char *name = read_link(file, ".gnu_debuglink", &rest);
    if (name) {
        cursor_skip(&rest, cursor_left(&rest) % 4);
        uint32_t crc = (uint32_t)cursor_unsigned(&rest, 4);
        g_autofree char *folder = g_path_get_dirname(file->path);
        query.crc = &crc;
        try_named_files(&query);
        try_symbol_paths(&query, name);
        try_system_path(&query, folder, name, NULL);
        try_system_path(&query, folder, ".debug", name);
        try_system_path(&query, DEBUG_ROOT, folder, name);
        query.crc = NULL;
    }
    if (*file->build_id) {
        try_copies(&query, file->path, ".debug");
        try_copies(&query, file->path, "");
    }
    return query.found;
}

struct elf_file *debug_file_shared_by(const struct elf_file *file,
                                      const struct debug_search *search)
{
    struct cursor rest;
    const char *path = read_link(file, ".gnu_debugaltlink", &rest);
    if (!path || !cursor_left(&rest))
        return NULL;
    g_autofree char *build_id = elf_build_id_text(rest.next, cursor_left(&rest));
    g_autofree char *folder = g_path_get_dirname(file->path);
    struct query query = {.search = search, .build_id = build_id, .linker = file};
    try_build_id(&query);
    try_system_path(&query, g_path_is_absolute(path) ? "/" : folder, path, NULL);
    try_copies(&query, path, "");
    return query.found;
}

struct elf_file *debug_file_split_from(const struct elf_file *file, const char *folder,
                                       const char *name, const struct debug_search *search,
                                       debug_file_test *test, void *context)
{
    struct query query = {search, .linker = file, .test = test, .context = context};
    g_autofree char *beside = g_path_get_dirname(file->path), *base = g_path_get_basename(name);
    if (g_path_is_absolute(name))
        try_system_path(&query, name, NULL, NULL);
    else if (g_path_is_absolute(folder))
        try_system_path(&query, folder, name, NULL);
    try_system_path(&query, beside, name, NULL);
    try_system_path(&query, beside, base, NULL);
    try_copies(&query, name, "");
    return query.found;
}

struct elf_file *debug_file_embedded_in(const struct elf_file *file)
{
    struct cursor packed = elf_section_bytes(file, elf_section_named(file, ".gnu_debugdata"));
    lzma_stream stream = {.next_in = packed.next, .avail_in = cursor_left(&packed)};
    if (!stream.avail_in || lzma_stream_decoder(&stream, MAX_EMBEDDED_BYTES, 0) != LZMA_OK)
        return NULL;
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    lzma_ret status = LZMA_OK;
    while (status == LZMA_OK && bytes->len < MAX_EMBEDDED_BYTES) {
        g_byte_array_set_size(bytes, MAX(bytes->len * 2, 64 * KIB));
        stream.next_out = bytes->data + stream.total_out;
        stream.avail_out = bytes->len - stream.total_out;
        status = lzma_code(&stream, LZMA_FINISH);
    }
    size_t size = stream.total_out;
    lzma_end(&stream);
    return status == LZMA_STREAM_END ? elf_file_from_memory(bytes->data, size, file->path, NULL)
                                     : NULL;
}

struct elf_file *debug_file_open(const char *path, GError **error)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        error_set(error, 0, "%s is not a regular file", path);
        return NULL;
    }
    OWNED_FD fd = open_regular(-1, path);
    if (fd < 0)
        error_set_errno(error, "cannot use %s", path);
    return fd < 0 ? NULL : elf_file_open(fd, path, error);
}

bool debug_path_check(const char *path, GError **error)
{
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return true;
    OWNED(elf_file) *file = debug_file_open(path, error);
    return file != NULL;
}

struct elf_file *debug_file_find_module(const char *path, const char *build_id,
                                        const struct debug_search *search, bool *mismatch)
{
    struct query query = {.search = search, .build_id = build_id};
    try_copies(&query, path, "");
    try_system_path(&query, path, NULL, NULL);
    try_build_id(&query);
    try_copies(&query, path, ".debug");
    *mismatch = !query.found && query.saw_other_build;
    return query.found;
}

struct elf_file *debug_file_find_copy(const char *path, const struct debug_search *search,
                                      debug_file_test *test, void *context, bool *mismatch)
{
    struct query query = {.search = search, .build_id = "", .test = test, .context = context};
    try_copies(&query, path, "");
    try_system_path(&query, path, NULL, NULL);
    try_named_files(&query);
    *mismatch = !query.found && query.saw_other_build;
    return query.found;
}
