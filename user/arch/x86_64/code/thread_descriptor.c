#include "code/thread_descriptor.h"

/* The thread pointer points at it. */
uint16_t thread_descriptor_distance(G_GNUC_UNUSED struct elf_file *file)
{
    return 0;
}
