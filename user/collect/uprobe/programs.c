#include "collect/uprobe/programs.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <unistd.h>

#include "base/embed.h"
#include "collect/uprobe/links.h"

#define KERNEL_TYPES "/sys/kernel/btf/vmlinux"

EMBED_FILE(uprobe_object, "bpf/uprobe.bpf.o");

static bool explain(int code, GError **error)
{
    if (code == EPERM)
        return failure(error, "the uprobe engine is not permitted here: it needs root, or CAP_BPF "
                              "and CAP_PERFMON, outside any user namespace; run it with sudo, "
                              "or use --engine ptrace");
    if (access(KERNEL_TYPES, R_OK) != 0)
        return failure(error, "the uprobe engine needs a kernel built with CONFIG_DEBUG_INFO_BTF, "
                              "and there is no " KERNEL_TYPES);
    return failure(error,
                   "the kernel refused the uprobe engine's programs (%s); they need Linux 5.15 or "
                   "later, and MEMTRACE_BPF_LOG=1 shows the details",
                   g_strerror(code));
}

bool programs_load(struct programs *programs, bool for_multi_links, const struct programs *first,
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
        bpf_program__set_expected_attach_type(program, for_multi_links ? ATTACH_UPROBE_MULTI : 0);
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
        .on_instruction =
            bpf_program__fd(bpf_object__find_program_by_name(object, "on_instruction")),
        .on_return = bpf_program__fd(bpf_object__find_program_by_name(object, "on_return")),
        .shared_map = bpf_object__find_map_fd_by_name(object, ".bss"),
        .store_map = bpf_object__find_map_fd_by_name(object, "store"),
        .events_map = bpf_object__find_map_fd_by_name(object, "events"),
    };
    return true;
}

void programs_close(struct programs *programs)
{
    g_clear_pointer(&programs->object, bpf_object__close);
}
