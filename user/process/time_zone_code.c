#include "process/time_zone_code.h"

#include "code/decoder.h"
#include "code/flow.h"

static void keep_localtime(const struct elf_function *function, void *found)
{
    if (g_str_equal(function->name, "localtime_r"))
        *(struct elf_function *)found = *function;
}

struct address_span time_zone_code_find(const struct elf_file *file)
{
    OWNED(elf_file) *libc = g_str_equal(elf_file_soname(file), "libc.so.6")
                                ? elf_file_open(elf_file_fd(file), elf_file_path(file), NULL)
                                : NULL;
    struct elf_function caller = {0};
    if (libc)
        elf_file_each_function(libc, keep_localtime, &caller);
    struct instruction instruction;
    struct address_span span;
    for (uint64_t at = caller.address;
         at - caller.address < caller.size && instruction_decode(libc, at, &instruction);
         at += instruction.size)
        if (instruction.flow == FLOW_JUMP && instruction.target - caller.address >= caller.size &&
            code_bounds(libc, instruction.target, &span.start, &span.end))
            return span;
    return (struct address_span){0};
}
