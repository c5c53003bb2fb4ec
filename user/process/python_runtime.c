#include "process/python_runtime.h"

#include "code/thread_descriptor.h"

#define PYTHON_PROGRAM "/(platform-)?python[0-9.]*[dt]*$"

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

static uint16_t find_descriptor_distance(const GArray *code)
{
    uint16_t distance = 0;
    for (guint i = 0; !distance && i < code->len; i++) {
        const struct module *module = g_array_index(code, struct code_range, i).module;
        distance = module ? thread_descriptor_distance(module->file) : 0;
    }
    return distance;
}

void python_runtime_publish(const GArray *code, struct python_runtime *shared)
{
    const struct code_range *range = python_runtime_range(code);
    uint64_t interpreters = 0;
    if (range) {
        const struct python_runtime *own = &range->module->python->runtime;
        shared->layout = own->layout;
        shared->interpreter_next = own->interpreter_next;
        shared->interpreter_threads = own->interpreter_threads;
        shared->descriptor_distance = find_descriptor_distance(code);
        shared->finalizing = own->finalizing + range->bias;
        interpreters = own->interpreters + range->bias;
    }
    __atomic_store_n(&shared->interpreters, interpreters, __ATOMIC_RELEASE);
}

/* By name: an interpreter exports what a host does, and its main() may be stripped or inlined. */
static bool has_python_program(const GArray *code)
{
    for (guint i = 0; i < code->len; i++) {
        const struct module *module = g_array_index(code, struct code_range, i).module;
        if (module && elf_file_has_interpreter(module->file) &&
            g_regex_match_simple(PYTHON_PROGRAM, elf_file_path(module->file), 0, 0))
            return true;
    }
    return false;
}

void python_runtime_publish_shutdown(const GArray *code, struct python_runtime *shared)
{
    const struct code_range *range = python_runtime_range(code);
    uint64_t word = range && has_python_program(code)
                        ? range->module->python->runtime.finalizing + range->bias
                        : 0;
    __atomic_store_n(&shared->shutdown, word, __ATOMIC_RELEASE);
}
