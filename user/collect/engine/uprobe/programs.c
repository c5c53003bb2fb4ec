#include "collect/engine/uprobe/programs.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <unistd.h>

#include "collect/engine/uprobe/links.h"
#include "common/embed.h"

#define KERNEL_TYPES "/sys/kernel/btf/vmlinux"

EMBED_FILE(uprobe_object, "bpf/uprobe.bpf.o");

static bool explain(int code, GError **error)
{
    if (code == EPERM)
        return failure(error,
                       "the uprobe engine is not permitted here: it needs root, or CAP_BPF "
                       "and CAP_PERFMON, outside any user namespace; %suse "
                       "--engine ptrace",
                       geteuid() ? "run it with sudo, or " : "");
    if (access(KERNEL_TYPES, R_OK) != 0)
        return failure(error, "the uprobe engine needs a kernel built with CONFIG_DEBUG_INFO_BTF, "
                              "and there is no " KERNEL_TYPES);
    return failure(error,
                   "the kernel refused the uprobe engine's programs (%s); they need Linux 5.15 or "
                   "later, and MEMTRACE_BPF_LOG=1 shows the details",
                   g_strerror(code));
}

static int program_fd(const struct bpf_object *object, const char *name)
{
    return bpf_program__fd(bpf_object__find_program_by_name(object, name));
}

bool programs_load(struct programs *programs, unsigned flags, const struct programs *first,
                   GError **error)
{
    if (!g_getenv("MEMTRACE_BPF_LOG"))
        libbpf_set_print(NULL);
    LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "memtrace");
    struct bpf_object *object = bpf_object__open_mem(
        uprobe_object_start, uprobe_object_end - uprobe_object_start, &options);
    if (!object)
        return explain(errno, error);

    struct bpf_program *program;
    bpf_object__for_each_program(program, object)
    {
        if (g_str_has_prefix(bpf_program__section_name(program), "k"))
            bpf_program__set_autoload(program, flags & PROGRAMS_KPROBES);
        else if (flags & PROGRAMS_MULTI_LINKS)
            bpf_program__set_expected_attach_type(program, ATTACH_UPROBE_MULTI);
    }
    for (struct bpf_map *map = NULL; first && (map = bpf_object__next_map(object, map));)
        bpf_map__reuse_fd(map, bpf_object__find_map_fd_by_name(first->object, bpf_map__name(map)));
    int code = -bpf_object__load(object);
    if (code) {
        bpf_object__close(object);
        return explain(code, error);
    }

    *programs = (struct programs){
        .object = object,
        .on_instruction = program_fd(object, "on_instruction"),
        .on_return = program_fd(object, "on_return"),
        .on_ioctl = program_fd(object, "on_ioctl"),
        .on_ioctl_return = program_fd(object, "on_ioctl_return"),
        .shared_map = bpf_object__find_map_fd_by_name(object, ".bss"),
        .unwind_map = bpf_object__find_map_fd_by_name(object, "unwind_maps"),
        .rule_cache_map = bpf_object__find_map_fd_by_name(object, "rule_cache"),
        .events_map = bpf_object__find_map_fd_by_name(object, "events"),
        .targets_map = bpf_object__find_map_fd_by_name(object, "targets"),
    };
    return true;
}

void programs_close(struct programs *programs)
{
    g_clear_pointer(&programs->object, bpf_object__close);
}
