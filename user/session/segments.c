#include "session/segments.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "session/format.h"

#define SEGMENT_PREFIX "events-"
#define CHECKPOINT_PREFIX "checkpoint-"
#define UNFINISHED_CHECKPOINT "checkpoint.new"
/* O_NONBLOCK, since opening a FIFO would wait for ever. */
#define FOR_READING (O_RDONLY | O_NONBLOCK | O_CLOEXEC)
#define FOR_WRITING (O_WRONLY | O_APPEND | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC)
/* Each further one needs a new checkpoint to be finished within the microseconds of an attempt. */
#define OPEN_ATTEMPTS 8

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

struct segment_header {
    struct file_header file;
    struct checked_number time[2], previous_size[2]; /* the low half first */
    struct checked_number last_ids[ID_SPACE_COUNT];
};

struct file_name {
    char text[sizeof CHECKPOINT_PREFIX "4294967295"];
};

#define FILE_NAME(prefix, number) (file_name(prefix, number).text)

static struct file_name file_name(const char *prefix, uint32_t number)
{
    struct file_name name;
    g_snprintf(name.text, sizeof name.text, "%s%u", prefix, number);
    return name;
}

/* 0 if the name is of another form. */
static uint32_t number_in(const char *name, const char *prefix)
{
    guint64 number = 0;
    if (g_str_has_prefix(name, prefix))
        g_ascii_string_to_unsigned(name + strlen(prefix), 10, 1, UINT32_MAX, &number, NULL);
    return number;
}

static DIR *list(int folder)
{
    int fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? NULL : fdopendir(fd);
}

int segment_create(int folder, uint32_t number, const struct segment_start *start)
{
    struct segment_header header = {
        file_header(SEGMENTED_VERSION),
        {checked_number(start->time), checked_number(start->time >> 32)},
        .previous_size = {checked_number(start->previous_size),
                          checked_number(start->previous_size >> 32)}};
    for (enum id_space space = 0; space < ID_SPACE_COUNT; space++)
        header.last_ids[space] = checked_number(start->ids.last[space]);
    OWNED_FD file = openat(folder, FILE_NAME(SEGMENT_PREFIX, number), FOR_WRITING, 0600);
    if (file < 0)
        return -1;
    errno = ENOSPC; /* for a short write */
    return write(file, &header, sizeof header) == sizeof header ? g_steal_fd(&file) : -1;
}

static bool get_wide(const struct checked_number halves[2], uint64_t *value)
{
    uint32_t low, high;
    bool is_sound = checked_number_get(halves[0], &low) && checked_number_get(halves[1], &high);
    *value = is_sound ? (uint64_t)high << 32 | low : 0;
    return is_sound;
}

/* ENOENT also stands for a header that is not yet written, and EBADMSG for a damaged one. */
static bool read_start(struct segment_file *segment)
{
    struct segment_header header;
    errno = ENOENT;
    if (pread(segment->file, &header, sizeof header, 0) != sizeof header)
        return false;
    struct segment_start *start = &segment->start;
    bool is_sound = get_wide(header.time, &start->time) &&
                    get_wide(header.previous_size, &start->previous_size);
    for (enum id_space space = 0; space < ID_SPACE_COUNT; space++)
        is_sound &= checked_number_get(header.last_ids[space], &start->ids.last[space]);
    segment->first_chunk = sizeof header;
    errno = EBADMSG;
    return is_sound && start->ids.last[ID_STACK] >= STACK_FIRST_ID - 1;
}

static bool add(GArray *segments, int folder, uint32_t number, bool is_checkpoint)
{
    OWNED_FD file = openat(
        folder, FILE_NAME(is_checkpoint ? CHECKPOINT_PREFIX : SEGMENT_PREFIX, number), FOR_READING);
    struct stat status;
    if (file < 0 || fstat(file, &status) != 0)
        return false;
    struct segment_file segment = {file,           number,        sizeof(struct file_header),
                                   status.st_size, is_checkpoint, {.ids = NO_IDS_DEFINED}};
    if (!is_checkpoint && !read_start(&segment))
        return false;
    file = -1;
    g_array_append_val(segments, segment);
    return true;
}

static void close_segment(void *segment)
{
    close_fd(&((struct segment_file *)segment)->file);
}

GArray *segments_new(void)
{
    GArray *segments = g_array_new(FALSE, FALSE, sizeof(struct segment_file));
    g_array_set_clear_func(segments, close_segment);
    return segments;
}

bool segment_is_removed(const struct segment_file *segment)
{
    struct stat status;
    return fstat(segment->file, &status) != 0 || !status.st_nlink;
}

/* Files are removed from the oldest on, and never the newest. */
bool segments_extend(GArray *segments, int folder)
{
    for (;;) {
        const struct segment_file *last =
            &g_array_index(segments, struct segment_file, segments->len - 1);
        if (!add(segments, folder, last->number + 1, false))
            return !segment_is_removed(last);
    }
}

static uint32_t find_checkpoint(int folder)
{
    g_autoptr(DIR) files = list(folder);
    uint32_t highest = 0;
    for (const struct dirent *entry; files && (entry = readdir(files));)
        highest = MAX(highest, number_in(entry->d_name, CHECKPOINT_PREFIX));
    return highest;
}

bool segments_open(GArray *segments, int folder)
{
    for (int attempt = 0; attempt < OPEN_ATTEMPTS; attempt++) {
        g_array_set_size(segments, 0);
        uint32_t number = find_checkpoint(folder);
        if ((!number || add(segments, folder, number, true)) &&
            add(segments, folder, number ?: 1, false) && segments_extend(segments, folder))
            return true;
    }
    return false;
}

int checkpoint_file_begin(int folder)
{
    unlinkat(folder, UNFINISHED_CHECKPOINT, 0);
    return openat(folder, UNFINISHED_CHECKPOINT, FOR_WRITING, 0600);
}

bool checkpoint_file_commit(int folder, int file, uint32_t number)
{
    /* A crash of the machine must not leave the removals done and the rest undone. */
    OWNED_FD segment = openat(folder, FILE_NAME(SEGMENT_PREFIX, number), FOR_READING);
    OWNED_FD directory = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fdatasync(file) != 0 || fdatasync(segment) != 0 ||
        renameat(folder, UNFINISHED_CHECKPOINT, folder, FILE_NAME(CHECKPOINT_PREFIX, number)) != 0)
        return false;
    fsync(directory);
    segments_remove_before(folder, number);
    return true;
}

void segments_remove_before(int folder, uint32_t number)
{
    g_autoptr(DIR) files = list(folder);
    uint32_t oldest = number, newest = 0;
    for (const struct dirent *entry; files && (entry = readdir(files));) {
        uint32_t checkpoint = number_in(entry->d_name, CHECKPOINT_PREFIX);
        uint32_t segment = number_in(entry->d_name, SEGMENT_PREFIX);
        if (checkpoint && checkpoint < number)
            unlinkat(folder, entry->d_name, 0);
        if (segment && segment < number) {
            oldest = MIN(oldest, segment);
            newest = MAX(newest, segment);
        }
    }
    for (; oldest <= newest; oldest++)
        unlinkat(folder, FILE_NAME(SEGMENT_PREFIX, oldest), 0);
    unlinkat(folder, UNFINISHED_CHECKPOINT, 0);
}
