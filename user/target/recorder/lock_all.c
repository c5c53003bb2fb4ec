#include "target/recorder/lock_all.h"

#include <linux/fcntl.h>
#include <linux/mman.h>
#include <linux/resource.h>

#include "target/recorder/system.h"

/* Enough of a line of /proc/self/maps to hold the name of a channel. */
#define LINE_BYTES 128

struct maps_reader {
    long fd, filled, used;
    char buffer[512];
};

/* Gives the line's length, of which at most LINE_BYTES - 1 are kept; 0 at the end. */
static unsigned read_line(struct maps_reader *reader, char line[LINE_BYTES])
{
    for (unsigned length = 0;;) {
        if (reader->used == reader->filled) {
            reader->used = 0;
            reader->filled = system_call(__NR_read, reader->fd, (uint64_t)reader->buffer,
                                         sizeof reader->buffer, 0);
        }
        if (reader->filled <= 0)
            return 0;
        char letter = reader->buffer[reader->used++];
        if (letter == '\n')
            return length;
        if (length < LINE_BYTES - 1)
            line[length++] = letter;
    }
}

static uint64_t read_hex(const char **text)
{
    uint64_t value = 0;
    for (char digit; (digit = *(*text)++) >= '0';)
        value = value << 4 | (digit <= '9' ? digit - '0' : digit - 'a' + 10);
    return value;
}

static bool names_channel(const char *line, unsigned length)
{
    const unsigned size = sizeof SHARED_MEMORY_PATH - 1;
    for (unsigned i = 0; i < size; i++)
        if (length < size || line[length - size + i] != SHARED_MEMORY_PATH[i])
            return false;
    return true;
}

/* Returns the size of the program's mappings. Like mlockall, it passes over those that refuse. */
static uint64_t visit_mappings(long fd, bool locks, int lock_flags)
{
    struct maps_reader reader = {.fd = fd};
    char line[LINE_BYTES] = "";
    uint64_t total = 0;
    system_call(__NR_lseek, fd, 0, 0, 0);
    for (unsigned length; (length = read_line(&reader, line));) {
        const char *text = line;
        uint64_t start = read_hex(&text), end = read_hex(&text);
        if (names_channel(line, length) || (int64_t)start < 0)
            continue;
        total += end - start;
        if (locks)
            system_call(__NR_mlock2, start, end - start, lock_flags, 0);
    }
    return total;
}

static bool may_lock(uint64_t size)
{
    struct rlimit limit = {0};
    system_call(__NR_getrlimit, RLIMIT_MEMLOCK, (uint64_t)&limit, 0, 0);
    if (size <= limit.rlim_cur)
        return true;
    /* This succeeds only with the privilege to pass the limit, and takes no memory. */
    long trial = system_call6(__NR_mmap, 0, limit.rlim_cur + MAX_PAGE_BYTES, PROT_NONE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_LOCKED, -1, 0);
    return trial > 0 && !system_call(__NR_munmap, trial, limit.rlim_cur + MAX_PAGE_BYTES, 0, 0);
}

bool lock_all_but_channels(int flags)
{
    if (!(flags & MCL_CURRENT) || (flags & ~(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT)))
        return false;
    long fd =
        system_call(__NR_openat, AT_FDCWD, (uint64_t) "/proc/self/maps", O_RDONLY | O_CLOEXEC, 0);
    if (fd < 0)
        return false;
    /* Without MCL_FUTURE, the call also ends an earlier one's. */
    bool locks = may_lock(visit_mappings(fd, false, 0)) &&
                 !(flags & MCL_FUTURE ? system_call(__NR_mlockall, flags & ~MCL_CURRENT, 0, 0, 0)
                                      : system_call(__NR_munlockall, 0, 0, 0, 0));
    if (locks)
        visit_mappings(fd, true, flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0);
    system_call(__NR_close, fd, 0, 0, 0);
    return locks;
}
