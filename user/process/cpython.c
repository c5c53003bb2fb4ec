#include "process/cpython.h"

#include <string.h>

#include "binary/eh_frame.h"
#include "binary/elf_layout.h"
#include "code/decoder.h"

#define IN_EVERY_VERSION "PyEval_EvalFrameEx"
#define MAX_EVALUATOR (1 << 20)
#define MAX_RUNTIME (1 << 24)

struct landmarks {
    bool is_python, has_3_9_api, has_3_10_api;
    uint64_t evaluator;
};

static void notice_function(const struct elf_function *function, void *context)
{
    struct landmarks *found = context;
    found->is_python |= !strcmp(function->name, IN_EVERY_VERSION);
    found->has_3_9_api |= !strcmp(function->name, "PyFrame_GetCode");
    found->has_3_10_api |= !strcmp(function->name, "Py_NewRef");
    if (!strcmp(function->name, "_PyEval_EvalFrameDefault"))
        found->evaluator = function->address;
}

static bool links_by_name(const struct elf_file *file, const char *text)
{
    struct cursor strings = elf_file_dynamic_strings(file);
    return cursor_left(&strings) && memmem(strings.next, cursor_left(&strings), text, strlen(text));
}

static uint64_t read_word(const struct elf_file *file, uint64_t address)
{
    struct cursor bytes = elf_file_cursor(file, address);
    return cursor_unsigned(&bytes, 8);
}

/* Returns the refusal, if any. */
static char *find_runtime(struct elf_file *file, const struct landmarks *found,
                          struct cpython *python)
{
    uint64_t version_address = elf_file_variable(file, "Py_Version"); /* from 3.11 */
    uint64_t version = version_address ? read_word(file, version_address) : 0;
    unsigned major = version >> 24, minor = version >> 16 & 0xff;
    if (!version_address && !found->has_3_9_api)
        return g_strdup("a Python before 3.9");
    if (!version_address)
        minor = found->has_3_10_api ? 10 : 9;
    else if (major != 3 || minor < OLDEST_PYTHON || minor > NEWEST_PYTHON)
        return g_strdup_printf("Python %u.%u", major, minor);

    uint64_t state = elf_file_variable(file, "_PyRuntime");
    bool has_table = state && minor >= 13;
    const struct python_layout *layout =
        python_layout_of(minor, has_table && read_word(file, state + PYTHON_TABLE_FREE_THREADED));
    uint64_t interpreters = layout->runtime_interpreters, finalizing = layout->runtime_finalizing;
    uint64_t next = 0, threads = 0;
    if (has_table) {
        interpreters = read_word(file, state + PYTHON_TABLE_INTERPRETERS);
        finalizing = read_word(file, state + PYTHON_TABLE_FINALIZING);
        next = read_word(file, state + PYTHON_TABLE_NEXT_INTERPRETER);
        threads = read_word(file, state + PYTHON_TABLE_THREADS);
    }
    if (!state || !interpreters || MAX(interpreters, finalizing) > MAX_RUNTIME ||
        MAX(next, threads) > UINT16_MAX)
        return g_strdup_printf("an unusual build of Python 3.%u", minor);
    if (!links_by_name(file, "GLIBC_"))
        return g_strdup_printf("a Python 3.%u without a shared glibc", minor);
    python->state = state;
    python->runtime = (struct python_runtime){state + interpreters, state + finalizing,
                                              .layout = *layout, next, threads};
    return NULL;
}

/* A stripped file names no split-off part. Unlike a tail call, a jump to one keeps the frame. */
static void find_evaluator(struct elf_file *file, uint64_t entry, struct cpython *python)
{
    const struct cfi_source *frames = &eh_frame_of(file)->source;
    struct cfi_fde fde;
    if (!cfi_find_fde(frames, entry, &fde))
        return;
    struct address_span *parts = python->evaluator;
    parts[0] = (struct address_span){fde.start, fde.end};
    for (int part = 0, count = 1; part < count; part++) {
        uint64_t end = MIN(parts[part].end, parts[part].start + MAX_EVALUATOR);
        struct instruction step;
        for (uint64_t at = parts[part].start; at < end && instruction_decode(file, at, &step);
             at = instruction_end(&step))
            if ((step.flow == FLOW_BRANCH || step.flow == FLOW_JUMP) && count < EVALUATOR_PARTS &&
                !cpython_evaluates_at(python, step.target) &&
                rule_has_frame(cfi_rule_at(frames, step.target)) &&
                cfi_find_fde(frames, step.target, &fde))
                parts[count++] = (struct address_span){fde.start, fde.end};
    }
}

struct cpython *cpython_find(struct elf_file *file)
{
    struct landmarks found = {0};
    if (links_by_name(file, IN_EVERY_VERSION) || elf_section_named(file, ".PyRuntime"))
        elf_file_each_function(file, notice_function, &found);
    if (!found.is_python)
        return NULL;

    struct cpython *python = g_new0(struct cpython, 1);
    g_autofree char *name = g_path_get_basename(elf_file_path(file));
    python->is_alone = g_str_has_prefix(name, "python") || g_str_has_prefix(name, "libpython");
    python->refusal = find_runtime(file, &found, python);
    if (!python->refusal)
        find_evaluator(file, found.evaluator, python);
    return python;
}

void cpython_free(struct cpython *python)
{
    g_free(python->refusal);
    g_free(python);
}
