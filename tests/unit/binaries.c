#include "tests/unit/binaries.h"

#include <check.h>
#include <fcntl.h>
#include <string.h>

static char *folder;

void binaries_enter_folder(void)
{
    folder = g_dir_make_tmp("memtrace-binaries-XXXXXX", NULL);
    ck_assert(folder && chdir(folder) == 0);
}

void binaries_remove_folder(void)
{
    binaries_run("rm -r \"$1\"", folder);
    g_free(folder);
}

void binaries_run(const char *script, const char *argument)
{
    const char *command[] = {"/bin/sh", "-ec", script, "sh", argument, NULL};
    int status;
    ck_assert(g_spawn_sync(NULL, (char **)command, NULL, 0, NULL, NULL, NULL, NULL, &status, NULL));
    ck_assert_msg(status == 0, "failed: %s", script);
}

void binaries_write(const char *path, const char *text)
{
    ck_assert(g_file_set_contents(path, text, -1, NULL));
}

struct elf_file *binaries_open(const char *path)
{
    OWNED_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    struct elf_file *file = elf_file_open(fd, absolute, NULL);
    ck_assert_msg(file, "cannot open %s", path);
    return file;
}

static void keep_named(const struct elf_function *function, void *context)
{
    struct elf_function *wanted = context;
    if (!strcmp(function->name, wanted->name))
        *wanted = *function;
}

struct elf_function binaries_function(struct elf_file *file, const char *name)
{
    struct elf_function wanted = {.name = name};
    elf_file_each_function(file, keep_named, &wanted);
    ck_assert_msg(wanted.address, "no %.80s in %s", name, elf_file_path(file));
    return wanted;
}
