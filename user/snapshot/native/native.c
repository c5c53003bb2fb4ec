#include "snapshot/native/native.h"

struct native_names *native_names_new(G_GNUC_UNUSED struct heap *heap)
{
    return NULL;
}

void native_names_free(G_GNUC_UNUSED struct native_names *names)
{
}

bool native_classify(G_GNUC_UNUSED struct native_names *names,
                     G_GNUC_UNUSED const struct heap_block *block,
                     G_GNUC_UNUSED const uint64_t *words, G_GNUC_UNUSED size_t count,
                     G_GNUC_UNUSED struct block_class *class)
{
    return false;
}

void native_name(G_GNUC_UNUSED struct native_names *names, const struct reference *reference,
                 struct path_step *step)
{
    if (reference->root)
        step->text = g_intern_string(reference->root->module ? reference->root->module->file->name
                                                             : "[mapping]");
}
