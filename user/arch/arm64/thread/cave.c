#include "thread/cave.h"

#include <elf.h>
#include <string.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "thread/interruption.h"

#define NOTE_STREAMING_SVE 0x40b
#define SVE_IS_LIVE 1
#define SVE_RECORD_TAG 0x53564501
#define VECTOR_RECORD_BYTES (VECTOR_RECORD_HEADER >> 32)
#define END_RECORD_BYTES 16
#define PLAIN_FRAME_BYTES \
    (offsetof(struct return_frame, records) + VECTOR_RECORD_BYTES + END_RECORD_BYTES)

_Static_assert(offsetof(struct return_frame, ip) == UCONTEXT_IP, "a signal frame");

/* ptrace and a signal frame have the same registers, after headers of the same size. */
struct sve_note_header {
    uint32_t size, max_size;
    uint16_t length, max_length, flags, reserved;
};

struct sve_record_header {
    uint32_t tag, size;
    uint16_t length, flags, reserved[2];
};

static bool read_note(pid_t tid, int note, void *bytes, size_t size)
{
    return ptrace(PTRACE_GETREGSET, tid, note, &(struct iovec){bytes, size}) == 0;
}

static bool has_live_sve(pid_t tid, int note, struct sve_note_header *header)
{
    return read_note(tid, note, header, sizeof *header) && (header->flags & SVE_IS_LIVE);
}

static bool put_vectors(uint8_t *record, pid_t tid)
{
    struct user_fpsimd_struct state;
    if (!read_note(tid, NT_PRFPREG, &state, sizeof state))
        return false;
    const uint64_t head[] = {VECTOR_RECORD_HEADER, state.fpsr | (uint64_t)state.fpcr << 32};
    memcpy(mempcpy(record, head, sizeof head), state.vregs, sizeof state.vregs);
    return true;
}

size_t return_frame_fill(struct return_frame *frame, pid_t tid, const struct thread_registers *r)
{
    bool is_before_call = thread_is_before_call(r);
    /* The kernel ignores an alternate signal stack whose flags are invalid. */
    *frame = (struct return_frame){
        .resumes_wait = is_before_call && r->x[CALL_NUMBER_REGISTER] == SYS_restart_syscall,
        .stack_flags = -1,
        .signal_mask = thread_signal_mask(tid),
    };
    memcpy((char *)frame + offsetof(struct return_frame, x), r,
           offsetof(struct thread_registers, thread_pointer));
    struct sve_note_header note;
    if (!put_vectors(frame->records, tid) || has_live_sve(tid, NOTE_STREAMING_SVE, &note))
        return 0;
    if (is_before_call || !has_live_sve(tid, NT_ARM_SVE, &note))
        return PLAIN_FRAME_BYTES;

    /* 32 vectors, and 17 predicates with a bit for each byte. */
    uint32_t size =
        (sizeof note + 32 * (size_t)note.length + 17 * (size_t)note.length / 8 + 15) & -16;
    uint8_t *record = frame->records + VECTOR_RECORD_BYTES;
    if (PLAIN_FRAME_BYTES + size > sizeof *frame || !read_note(tid, NT_ARM_SVE, record, size))
        return 0;
    memcpy(record, &(struct sve_record_header){.tag = SVE_RECORD_TAG, size, note.length},
           sizeof note);
    return PLAIN_FRAME_BYTES + size;
}

bool return_frame_has_vectors(size_t size)
{
    return size > PLAIN_FRAME_BYTES;
}
