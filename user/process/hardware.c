#include "process/hardware.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "process/hardware_step.h"
#include "process/procfs.h"

/* glibc lets no thread block it, and its handler ignores one that no thread has sent. */
#define LIBC_SIGNAL 33
#define RING_BYTES (2 * PAGE_BYTES)

struct hardware_point {
    int fd;
    enum hardware_kind kind;
    struct perf_event_mmap_page *ring; /* followed by a page of samples */
    uint64_t taken;
};

static const char *const ALL_IN_USE[] = {
    [HARDWARE_WRITE] = HARDWARE_POINTS_TEXT("watchpoints") " are in use",
    [HARDWARE_EXECUTE] = HARDWARE_POINTS_TEXT("breakpoints") " are in use",
};

static void explain(enum hardware_kind kind, int code, GError **error)
{
    const char *cause = g_strerror(code);
    if (code == EACCES || code == EPERM)
        cause = "perf_event_open is refused; set kernel.perf_event_paranoid to 2 or less, or use "
                "sudo, and in a container allow that call";
    else if (code == ENOSPC)
        cause = ALL_IN_USE[kind];
    else if (code == ENOENT || code == ENOSYS || code == EOPNOTSUPP)
        cause = "this kernel offers no hardware watchpoints";
    else if (code == EINVAL)
        cause = "the address is not one that a program can have";
    error_set(error, code, "%s", cause);
}

static struct perf_event_attr describe(enum hardware_kind kind, uint64_t address, unsigned bytes)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_BREAKPOINT,
        .size = sizeof(struct perf_event_attr),
        .bp_type = kind == HARDWARE_WRITE ? HW_BREAKPOINT_W : HW_BREAKPOINT_X,
        .bp_addr = address,
        .bp_len = kind == HARDWARE_WRITE ? bytes : HARDWARE_CODE_BYTES,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_IP,
        /* A signal in the midst of a system call could cut it short. */
        .exclude_kernel = true,
        .exclude_hv = true,
    };
}

struct hardware_point *hardware_open(pid_t tid, enum hardware_kind kind, uint64_t address,
                                     unsigned bytes, GError **error)
{
    struct perf_event_attr attributes = describe(kind, address, bytes);
    int fd = (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0) {
        explain(kind, errno, error);
        return NULL;
    }
    void *ring = mmap(NULL, RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ring == MAP_FAILED) {
        error_set(error, ENOMEM, "no more memory can be locked for watchpoints; raise ulimit -l");
        close(fd);
        return NULL;
    }
    struct hardware_point *point = g_new(struct hardware_point, 1);
    *point = (struct hardware_point){.fd = fd, .kind = kind, .ring = ring};
    hardware_expect_steps();
    fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, tid});
    hardware_set_signal(point, hardware_choose_signal(tid));
    return point;
}

void hardware_close(struct hardware_point *point)
{
    munmap(point->ring, RING_BYTES);
    close(point->fd);
    g_free(point);
}

void hardware_disable(struct hardware_point *point)
{
    ioctl(point->fd, PERF_EVENT_IOC_DISABLE, 0);
}

bool hardware_enable_at(struct hardware_point *point, uint64_t address)
{
    struct perf_event_attr attributes = describe(HARDWARE_EXECUTE, address, 0);
    return ioctl(point->fd, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &attributes) == 0;
}

bool hardware_check(GError **error)
{
    static uint64_t never_written;
    struct hardware_point *point = hardware_open(
        gettid(), HARDWARE_WRITE, (uintptr_t)&never_written, sizeof never_written, error);
    if (!point)
        return false;
    hardware_close(point);
    return true;
}

int hardware_choose_signal(pid_t tid)
{
    g_autofree char *status = procfs_read(tid, "status", NULL);
    if (!status)
        return 0;
    if (procfs_field(status, "SigCgt", 16) >> (LIBC_SIGNAL - 1) & 1)
        return LIBC_SIGNAL;
    /* A blocked one could turn up in the program's sigwait() or signalfd. */
    return procfs_field(status, "SigBlk", 16) >> (SIGURG - 1) & 1 ? 0 : SIGURG;
}

void hardware_set_signal(struct hardware_point *point, int signal)
{
    /* In this order, as a descriptor with no signal of its own sends SIGIO, which kills. */
    if (signal)
        fcntl(point->fd, F_SETSIG, signal);
    fcntl(point->fd, F_SETFL, signal ? O_ASYNC : 0);
}

bool hardware_sent(const siginfo_t *signal)
{
    return ((signal->si_signo == SIGURG || signal->si_signo == LIBC_SIGNAL) &&
            signal->si_code == POLL_IN) ||
           hardware_step_sent(signal);
}

bool hardware_has_hit(const struct hardware_point *point)
{
    return __atomic_load_n(&point->ring->data_head, __ATOMIC_ACQUIRE) != point->ring->data_tail;
}

bool hardware_take_hit(struct hardware_point *point, uint64_t *ip)
{
    const char *samples = (const char *)point->ring + PAGE_BYTES;
    while (hardware_has_hit(point)) {
        uint64_t tail = point->ring->data_tail;
        struct perf_event_header header =
            *(const struct perf_event_header *)&samples[tail % PAGE_BYTES];
        *ip = *(const uint64_t *)&samples[(tail + sizeof header) % PAGE_BYTES];
        __atomic_store_n(&point->ring->data_tail, tail + header.size, __ATOMIC_RELEASE);
        if (header.type == PERF_RECORD_SAMPLE) {
            if (point->kind == HARDWARE_WRITE)
                *ip += HARDWARE_STEP_BYTES;
            point->taken++;
            return true;
        }
    }
    return false;
}

uint64_t hardware_count_missed(const struct hardware_point *point)
{
    uint64_t count;
    return read(point->fd, &count, sizeof count) == sizeof count ? count - point->taken : 0;
}
