#include "process/python_runtime.h"

#include "process/tracee.h"

const struct code_range *python_runtime_range(const GArray *code)
{
    const struct code_range *found = NULL;
    for (guint i = 0; i < code->len; i++) {
        const struct code_range *range = &g_array_index(code, struct code_range, i);
        const struct cpython *python = range->module ? range->module->python : NULL;
        /* An extension may bring libpython along, but the program's own symbols win. */
        if (python && !python->refusal && code_range_holds(range, python->evaluator[0].start) &&
            (!found || elf_file_has_interpreter(range->module->file)))
            found = range;
    }
    return found;
}

void python_runtime_publish(const GArray *code, struct python_runtime *shared)
{
    const struct code_range *range = python_runtime_range(code);
    uint64_t interpreters = 0;
    if (range) {
        const struct python_runtime *own = &range->module->python->runtime;
        shared->layout = own->layout;
        shared->finalizing = own->finalizing + range->bias;
        interpreters = own->interpreters + range->bias;
    }
    __atomic_store_n(&shared->interpreters, interpreters, __ATOMIC_RELEASE);
}
