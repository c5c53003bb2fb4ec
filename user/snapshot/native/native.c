#include "snapshot/native/native.h"

#include "binary/demangle.h"
#include "snapshot/native/file_symbols.h"
#include "snapshot/native/type_name.h"
#include "snapshot/native/vtables.h"

struct native_names {
    struct vtables *vtables;
};

struct native_names *native_names_new(struct heap *heap)
{
    struct native_names *names = g_new0(struct native_names, 1);
    names->vtables = vtables_new(heap);
    return names;
}

void native_names_free(struct native_names *names)
{
    vtables_free(names->vtables);
    g_free(names);
}

bool native_classify(struct native_names *names, G_GNUC_UNUSED const struct heap_block *block,
                     const uint64_t *words, size_t count, struct block_class *class)
{
    class->type = count ? vtables_type_of(names->vtables, words[0]) : 0;
    return class->type != 0;
}

void native_name(G_GNUC_UNUSED struct native_names *names, const struct reference *reference,
                 struct path_step *step)
{
    const struct root *root = reference->root;
    if (!root)
        return;
    if (!root->module) {
        step->text = g_intern_string(root->thread ? "[stack]" : "[mapping]");
        return;
    }
    const struct elf_function *symbol = file_symbol_at(
        root->module->file, SYMBOL_VARIABLE, root->start + reference->offset - root->module->bias);
    g_autofree char *whole = symbol ? name_demangle(symbol->name) : NULL;
    g_autofree char *text =
        whole ? type_name_bare_symbol(whole) : g_strdup_printf("[%s]", root->module->file->name);
    step->text = g_intern_string(text);
}
