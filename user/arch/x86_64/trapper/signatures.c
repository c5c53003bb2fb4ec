/* The memory that system calls use, for those that may block and for the commonest others. */
#include <linux/fcntl.h>
#include <linux/futex.h>

#include "trapper/relay.h"

#define TIME_BYTES 16
#define USAGE_BYTES 144
#define STAT_BYTES 144
#define STATX_BYTES 256
#define POLL_BYTES 8
#define EPOLL_BYTES 12
#define SEMAPHORE_BYTES 6
#define LOCK_BYTES 32
#define DETAILS_BYTES sizeof(struct details)
#define MESSAGE_IS_TRUNCATED 0x20 /* MSG_TRUNC */

// clang-format off
#define FIXED(kind, argument, bytes) {OPERAND_##kind, argument, 0, 0, bytes}
#define ARRAY(kind, argument, count, unit) {OPERAND_##kind, argument, count, unit, 0}
#define PATH(argument) FIXED(PATH, argument, 0)
#define TIMEOUT(argument) FIXED(READ, argument, TIME_BYTES)
#define OFFSET(argument) FIXED(UPDATED, argument, 8)
#define BITS(argument) ARRAY(BITS, argument, 0, 1)
#define QUICK(name, ...) [__NR_##name] = {CALL_QUICK, {__VA_ARGS__}}
#define BLOCKING(name, ...) [__NR_##name] = {CALL_BLOCKING, {__VA_ARGS__}}
#define NO_MEMORY {OPERAND_NONE}

/* The masks of sigsuspend() and the like are copied before they come here. */
static const struct signature SIGNATURES[] = {
    BLOCKING(read, ARRAY(FILLED, 1, 2, 1)),
    BLOCKING(pread64, ARRAY(FILLED, 1, 2, 1)),
    BLOCKING(readv, ARRAY(FILLED_VECTOR, 1, 2, 1)),
    BLOCKING(preadv, ARRAY(FILLED_VECTOR, 1, 2, 1)),
    BLOCKING(preadv2, ARRAY(FILLED_VECTOR, 1, 2, 1)),
    BLOCKING(write, ARRAY(READ, 1, 2, 1)),
    BLOCKING(pwrite64, ARRAY(READ, 1, 2, 1)),
    BLOCKING(writev, ARRAY(READ_VECTOR, 1, 2, 1)),
    BLOCKING(pwritev, ARRAY(READ_VECTOR, 1, 2, 1)),
    BLOCKING(pwritev2, ARRAY(READ_VECTOR, 1, 2, 1)),
    BLOCKING(open, PATH(0)),
    BLOCKING(creat, PATH(0)),
    BLOCKING(openat, PATH(1)),
    BLOCKING(openat2, PATH(1), ARRAY(READ, 2, 3, 1)),
    BLOCKING(sendfile, OFFSET(2)),
    BLOCKING(splice, OFFSET(1), OFFSET(3)),
    BLOCKING(copy_file_range, OFFSET(1), OFFSET(3)),
    BLOCKING(tee, NO_MEMORY),
    BLOCKING(close, NO_MEMORY),
    BLOCKING(flock, NO_MEMORY),
    BLOCKING(fsync, NO_MEMORY),
    BLOCKING(fdatasync, NO_MEMORY),
    BLOCKING(sync_file_range, NO_MEMORY),
    BLOCKING(syncfs, NO_MEMORY),
    BLOCKING(sync, NO_MEMORY),
    BLOCKING(msync, NO_MEMORY),
    BLOCKING(ftruncate, NO_MEMORY),
    BLOCKING(fallocate, NO_MEMORY),

    BLOCKING(connect, ARRAY(READ, 1, 2, 1)),
    BLOCKING(accept, FIXED(ADDRESS, 1, 0)),
    BLOCKING(accept4, FIXED(ADDRESS, 1, 0)),
    BLOCKING(sendto, ARRAY(READ, 1, 2, 1), ARRAY(READ, 4, 5, 1)),
    BLOCKING(recvfrom, ARRAY(FILLED, 1, 2, 1), FIXED(ADDRESS, 4, 0)),
    BLOCKING(sendmsg, FIXED(SENT_MESSAGES, 1, 0)),
    BLOCKING(recvmsg, FIXED(RECEIVED_MESSAGES, 1, 0)),
    BLOCKING(sendmmsg, ARRAY(SENT_MESSAGES, 1, 2, 1)),
    BLOCKING(recvmmsg, ARRAY(RECEIVED_MESSAGES, 1, 2, 1), FIXED(UPDATED, 4, TIME_BYTES)),

    BLOCKING(poll, ARRAY(UPDATED, 0, 1, POLL_BYTES)),
    BLOCKING(ppoll, ARRAY(UPDATED, 0, 1, POLL_BYTES), FIXED(UPDATED, 2, TIME_BYTES)),
    BLOCKING(select, BITS(1), BITS(2), BITS(3), FIXED(UPDATED, 4, TIME_BYTES)),
    BLOCKING(pselect6, BITS(1), BITS(2), BITS(3), FIXED(UPDATED, 4, TIME_BYTES)),
    BLOCKING(epoll_wait, ARRAY(FILLED, 1, 2, EPOLL_BYTES)),
    BLOCKING(epoll_pwait, ARRAY(FILLED, 1, 2, EPOLL_BYTES)),
    BLOCKING(epoll_pwait2, ARRAY(FILLED, 1, 2, EPOLL_BYTES), TIMEOUT(3)),
    BLOCKING(nanosleep, TIMEOUT(0), FIXED(UPDATED, 1, TIME_BYTES)),
    BLOCKING(clock_nanosleep, TIMEOUT(2), FIXED(UPDATED, 3, TIME_BYTES)),
    BLOCKING(sched_yield, NO_MEMORY),
    BLOCKING(pause, NO_MEMORY),
    BLOCKING(rt_sigsuspend, NO_MEMORY),
    BLOCKING(rt_sigtimedwait, FIXED(READ, 0, 8), FIXED(UPDATED, 1, DETAILS_BYTES), TIMEOUT(2)),
    BLOCKING(wait4, FIXED(UPDATED, 1, 4), FIXED(UPDATED, 3, USAGE_BYTES)),
    BLOCKING(waitid, FIXED(UPDATED, 2, DETAILS_BYTES), FIXED(UPDATED, 4, USAGE_BYTES)),

    BLOCKING(msgsnd, {OPERAND_READ, 1, 2, 1, sizeof(long)}),
    BLOCKING(msgrcv, {OPERAND_UPDATED, 1, 2, 1, sizeof(long)}),
    BLOCKING(semop, ARRAY(READ, 1, 2, SEMAPHORE_BYTES)),
    BLOCKING(semtimedop, ARRAY(READ, 1, 2, SEMAPHORE_BYTES), TIMEOUT(3)),
    BLOCKING(mq_timedsend, ARRAY(READ, 1, 2, 1), TIMEOUT(4)),
    BLOCKING(mq_timedreceive, ARRAY(FILLED, 1, 2, 1), FIXED(UPDATED, 3, 4), TIMEOUT(4)),

    QUICK(stat, PATH(0), FIXED(UPDATED, 1, STAT_BYTES)),
    QUICK(lstat, PATH(0), FIXED(UPDATED, 1, STAT_BYTES)),
    QUICK(fstat, FIXED(UPDATED, 1, STAT_BYTES)),
    QUICK(newfstatat, PATH(1), FIXED(UPDATED, 2, STAT_BYTES)),
    QUICK(statx, PATH(1), FIXED(UPDATED, 4, STATX_BYTES)),
    QUICK(access, PATH(0)),
    QUICK(readlink, PATH(0), ARRAY(FILLED, 1, 2, 1)),
    QUICK(getdents64, ARRAY(FILLED, 1, 2, 1)),
    QUICK(epoll_ctl, FIXED(READ, 3, EPOLL_BYTES)),
    QUICK(clock_gettime, FIXED(UPDATED, 1, TIME_BYTES)),
    QUICK(getrusage, FIXED(UPDATED, 1, USAGE_BYTES)),
    QUICK(lseek, NO_MEMORY),
    QUICK(getpid, NO_MEMORY),
    QUICK(gettid, NO_MEMORY),
    QUICK(kill, NO_MEMORY),
    QUICK(tgkill, NO_MEMORY),
    QUICK(set_robust_list, NO_MEMORY),
};

static const struct signature
    LOCK_WAIT = {CALL_BLOCKING, {FIXED(READ, 2, LOCK_BYTES)}},
    FILE_CONTROL = {CALL_QUICK, {FIXED(UPDATED, 2, LOCK_BYTES)}},
    WORD_WAIT = {CALL_BLOCKING, {FIXED(WORD, 0, 4), TIMEOUT(3)}},
    WORD_WAKE = {CALL_QUICK, {FIXED(WORD, 0, 4)}},
    PRIVATE_WAKE = {CALL_QUICK, {NO_MEMORY}},
    WORD_CHANGE = {CALL_QUICK, {FIXED(WORD, 0, 4), FIXED(WORD, 4, 4)}};
// clang-format on

static struct signature signature_of_futex(int operation)
{
    switch (operation & FUTEX_CMD_MASK) {
    case FUTEX_WAIT:
    case FUTEX_WAIT_BITSET:
    case FUTEX_LOCK_PI:
    case FUTEX_LOCK_PI2:
    case FUTEX_WAIT_REQUEUE_PI:
        return WORD_WAIT;
    case FUTEX_WAKE:
    case FUTEX_WAKE_BITSET:
        return operation & FUTEX_PRIVATE_FLAG ? PRIVATE_WAKE : WORD_WAKE;
    default:
        return WORD_CHANGE;
    }
}

struct signature signature_of(const struct call *call)
{
    int command = (int)call->arguments[1];
    if (call->number == __NR_futex)
        return signature_of_futex(command);
    if (call->number == __NR_fcntl)
        return command == F_SETLKW || command == F_OFD_SETLKW ? LOCK_WAIT : FILE_CONTROL;
    if (call->number >= sizeof SIGNATURES / sizeof *SIGNATURES)
        return (struct signature){.kind = CALL_UNKNOWN};
    struct signature signature = SIGNATURES[call->number];
    /* With this flag, the result is not the number of bytes that were written. */
    if (call->number == __NR_recvfrom && (call->arguments[3] & MESSAGE_IS_TRUNCATED))
        signature.operands[0].kind = OPERAND_UPDATED;
    return signature;
}
