/* It ends at the thread pointer, and its size varies with the version. pthread_self() shows it. */
#include "code/thread_descriptor.h"

#include "binary/elf_layout.h"
#include "code/decoder.h"

#define MAX_SELF_BYTES 32

static void keep_self(const struct elf_function *function, void *address)
{
    if (g_str_equal(function->name, "pthread_self"))
        *(uint64_t *)address = function->address;
}

static uint16_t read_distance(struct elf_file *file)
{
    uint64_t start = 0;
    elf_file_each_function(file, keep_self, &start);
    struct instruction step;
    for (uint64_t at = start; start && at < start + MAX_SELF_BYTES &&
                              instruction_decode(file, at, &step) && step.flow == FLOW_NEXT;
         at += step.size)
        if ((step.word & 0xffc0001f) == 0xd1000000) /* sub x0, xn, #immediate */
            return word_field(step.word, 10, 12);
    return 0;
}

uint16_t thread_descriptor_distance(struct elf_file *file)
{
    const char *soname = elf_file_soname(file);
    if (!g_str_equal(soname, "libc.so.6") && !g_str_equal(soname, "libpthread.so.0"))
        return 0;
    unsigned distance = GPOINTER_TO_UINT(g_datalist_get_data(&file->derived, "descriptor"));
    if (!distance) {
        distance = read_distance(file);
        g_datalist_set_data(&file->derived, "descriptor", GUINT_TO_POINTER(distance));
    }
    return distance;
}
