#include "snapshot/model/module_file.h"

#include <string.h>

#include "process/module_table.h"

struct module_files {
    struct module_table *by_module;
    const char *const *symbol_paths;
};

static void free_file(void *pointer)
{
    struct module_file *file = pointer;
    g_datalist_clear(&file->learnt);
    g_clear_pointer(&file->elf, elf_file_unref);
    g_free(file);
}

struct module_files *module_files_new(const char *const *symbol_paths)
{
    struct module_files *files = g_new(struct module_files, 1);
    *files = (struct module_files){module_table_new(free_file), symbol_paths};
    return files;
}

void module_files_free(struct module_files *files)
{
    module_table_free(files->by_module);
    g_free(files);
}

struct module_file *module_files_get(struct module_files *files, const struct module *module)
{
    struct module_file *file = module_table_find(files->by_module, module);
    if (!file) {
        const char *path = elf_file_path(module->file), *slash = strrchr(path, '/');
        file = g_new(struct module_file, 1);
        *file = (struct module_file){
            .module = module,
            .elf = elf_file_open(elf_file_fd(module->file), path, NULL),
            .name = slash ? slash + 1 : path,
            .search = {module->root_fd, files->symbol_paths},
        };
        module_table_add(files->by_module, module, file);
    }
    return file->elf ? file : NULL;
}
