/* empty_uprobes [--idlers COUNT] COMMAND...: the baseline for the cost of a probe. Binds an empty
 * BPF program to this process at the first instruction of libc's malloc, its return, and the first
 * instruction of free, and then becomes COMMAND. Each idle child binds the same to itself. It
 * shares no code with the product that it is compared with. */
#include <bpf/bpf.h>
#include <err.h>
#include <fcntl.h>
#include <link.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "idlers.h"

/* BPF_TRACE_UPROBE_MULTI and its part of union bpf_attr, which headers before Linux 6.6 lack. */
#define UPROBE_MULTI 48
struct multi_link_request {
    __u32 program, target, attach_type, link_flags;
    __u64 path, offsets, counter_offsets, cookies;
    __u32 count, on_return, pid, padding;
};

struct probe {
    uintptr_t address;
    bool on_return;
    const char *path;
    __u64 offset;
};

static int locate(struct dl_phdr_info *module, size_t size, void *argument)
{
    (void)size;
    struct probe *probe = argument;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &module->dlpi_phdr[i];
        uintptr_t inside = probe->address - module->dlpi_addr - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && inside < segment->p_filesz) {
            probe->path = module->dlpi_name;
            probe->offset = segment->p_offset + inside;
            return 1;
        }
    }
    return 0;
}

static int load_empty_program(int attach_type)
{
    const struct bpf_insn return_zero[] = {
        {.code = BPF_ALU64 | BPF_MOV | BPF_K},
        {.code = BPF_JMP | BPF_EXIT},
    };
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attach_type);
    int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, "empty", "GPL", return_zero, 2, &options);
    if (program < 0)
        err(1, "cannot load a BPF program (this needs root)");
    return program;
}

static int attach_multi(const struct probe *probe)
{
    struct multi_link_request request = {
        .program = load_empty_program(UPROBE_MULTI),
        .attach_type = UPROBE_MULTI,
        .path = (uintptr_t)probe->path,
        .offsets = (uintptr_t)&probe->offset,
        .count = 1,
        .on_return = probe->on_return,
        .pid = getpid(),
    };
    return syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));
}

static int attach_perf(const struct probe *probe)
{
    struct perf_event_attr event = {
        .size = sizeof(event),
        .config = probe->on_return,
        .uprobe_path = (uintptr_t)probe->path,
        .probe_offset = probe->offset,
    };
    FILE *type = fopen("/sys/bus/event_source/devices/uprobe/type", "re");
    if (!type || fscanf(type, "%u", &event.type) != 1)
        errx(1, "this kernel has no uprobes");
    fclose(type);
    int fd = syscall(SYS_perf_event_open, &event, getpid(), -1, -1, 0);
    if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, load_empty_program(0)) < 0)
        err(1, "cannot place a uprobe in %s", probe->path);
    return fd;
}

static void attach(uintptr_t address, bool on_return)
{
    struct probe probe = {.address = address, .on_return = on_return};
    if (!dl_iterate_phdr(locate, &probe))
        errx(1, "cannot find libc's code");
    int fd = attach_multi(&probe);
    if (fd < 0)
        fd = attach_perf(&probe);
    fcntl(fd, F_SETFD, 0); /* the probe lasts as long as its descriptor */
}

static void attach_all(void)
{
    attach((uintptr_t)malloc, false);
    attach((uintptr_t)malloc, true);
    attach((uintptr_t)free, false);
}

int main(int argc, char **argv)
{
    bool has_idlers = argc > 1 && !strcmp(argv[1], "--idlers");
    int command = has_idlers ? 3 : 1;
    if (argc <= command)
        errx(2, "usage: empty_uprobes [--idlers COUNT] COMMAND...");
    if (has_idlers)
        start_idlers(strtol(argv[2], NULL, 10), attach_all);
    attach_all();
    execvp(argv[command], argv + command);
    err(127, "%s", argv[command]);
}
