/* Opens or copies the memory that a system call uses. */
#include <linux/limits.h>
#include <linux/mman.h>
#include <linux/uio.h>
#include <stddef.h>

#include "trapper/relay.h"

#define MAX_COPIED_BYTES (UINT64_C(256) << 20)
#define CHUNK_BYTES (64 * 1024)
/* From this size on a copy keeps its offset in the page, which O_DIRECT looks at. */
#define SECTOR_BYTES 512
#define MAX_ADDRESS_BYTES 128

struct piece {
    struct piece *next;
    uint8_t *original, *copy;
    uint8_t *before; /* for OPERAND_UPDATED: the copy as the kernel got it */
    uint64_t size;
    uint8_t kind, unit;
};

struct chunk {
    struct chunk *next;
    uint64_t size;
};

struct vector {
    uint64_t start, size;
};

/* The kernel's mmsghdr, which begins with a msghdr. */
struct message {
    uint64_t name;
    uint32_t name_size;
    uint64_t vectors, vector_count, control, control_size;
    uint64_t flags, length;
};

/* `offset` is the one that it is to have within `alignment`. */
static void *allocate(struct call *call, uint64_t size, uint64_t alignment, uint64_t offset)
{
    uint64_t start = call->room + (offset - call->room) % alignment;
    if (start + size > call->room_end) {
        uint64_t bytes = PAGE_CEILING(size) + CHUNK_BYTES;
        long address = system_call6(__NR_mmap, 0, bytes, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (address < 0)
            return 0;
        *(struct chunk *)address = (struct chunk){call->chunks, bytes};
        call->chunks = (struct chunk *)address;
        call->room_end = address + bytes;
        start = address + PAGE_BYTES + offset % alignment;
    }
    call->room = start + size;
    return (void *)start;
}

static bool is_usable(uint64_t address, uint64_t size, enum operand_kind kind)
{
    /* Most of a buffer may never be filled, and should not be brought into memory. */
    if (kind == OPERAND_FILLED)
        return pages_are_closed(address, 1) || life_can_write(address, 1);
    pages_open(address, size);
    return kind == OPERAND_READ ? life_can_read_all(address, size) : life_can_write(address, size);
}

/* Makes `*pointer` fit for the kernel. False leaves it to the kernel to find what is wrong. */
static bool place(struct call *call, uint64_t *pointer, uint64_t size, enum operand_kind kind,
                  uint8_t unit)
{
    if (!*pointer || !size)
        return true;
    if (!call->has_copies) {
        pages_open(*pointer, size);
        return true;
    }
    if (size > MAX_COPIED_BYTES - call->copied_bytes || !is_usable(*pointer, size, kind))
        return false;
    call->copied_bytes += size;
    struct piece *piece = allocate(call, sizeof *piece, 8, 0);
    uint8_t *copy = allocate(call, size, size < SECTOR_BYTES ? 8 : PAGE_BYTES, *pointer);
    uint8_t *before = kind == OPERAND_UPDATED ? allocate(call, size, 1, 0) : copy;
    if (!piece || !copy || !before)
        return false;
    *piece = (struct piece){0, (uint8_t *)*pointer, copy, before, size, kind, unit};
    *call->pieces_end = piece;
    call->pieces_end = &piece->next;
    if (kind != OPERAND_FILLED)
        __builtin_memcpy(copy, piece->original, size);
    *pointer = (uint64_t)copy;
    return true;
}

/* For memory that is read here too, as it leads to more. */
static bool place_list(struct call *call, uint64_t *pointer, uint64_t size, enum operand_kind kind)
{
    return !size || (*pointer && place(call, pointer, size, kind, 1) &&
                     (call->has_copies || life_can_read_all(*pointer, size)));
}

static bool place_path(struct call *call, uint64_t *pointer)
{
    uint64_t size = 0;
    for (bool has_end = !call->has_copies; !has_end && size < PATH_MAX; size++) {
        uint64_t at = *pointer + size;
        if ((!size || at % PAGE_BYTES == 0) && !is_usable(at, 1, OPERAND_READ))
            return false;
        has_end = !*(const char *)at;
    }
    return place(call, pointer, size ? size : PATH_MAX, OPERAND_READ, 1);
}

static bool place_address(struct call *call, uint64_t *address, uint64_t *length)
{
    if (!*address)
        return true;
    if (!place_list(call, length, sizeof(uint32_t), OPERAND_UPDATED))
        return false;
    uint32_t size = *(const uint32_t *)*length;
    return place(call, address, size < MAX_ADDRESS_BYTES ? size : MAX_ADDRESS_BYTES,
                 OPERAND_UPDATED, 1);
}

static bool place_vectors(struct call *call, uint64_t *pointer, uint64_t count,
                          enum operand_kind kind)
{
    if (count > UIO_MAXIOV ||
        !place_list(call, pointer, count * sizeof(struct vector), OPERAND_READ))
        return false;
    struct vector *vectors = (struct vector *)*pointer;
    for (uint64_t i = 0; i < count; i++)
        if (!place(call, &vectors[i].start, vectors[i].size, kind, 1))
            return false;
    return true;
}

/* `count` is NULL for a single msghdr. */
static bool place_messages(struct call *call, uint64_t *pointer, const uint32_t *count,
                           bool are_received)
{
    enum operand_kind kind = are_received ? OPERAND_UPDATED : OPERAND_READ;
    uint64_t size = count ? *count * sizeof(struct message) : offsetof(struct message, length);
    if (!place_list(call, pointer, size, count ? OPERAND_UPDATED : kind))
        return false;
    for (uint32_t i = 0; i < (count ? *count : 1); i++) {
        struct message *message = (struct message *)*pointer + i;
        if (!place(call, &message->name, message->name_size, kind, 1) ||
            !place(call, &message->control, message->control_size, kind, 1) ||
            !place_vectors(call, &message->vectors, message->vector_count, kind))
            return false;
    }
    return true;
}

static bool place_operand(struct call *call, uint64_t *arguments, struct call_operand operand)
{
    uint64_t *pointer = &arguments[operand.argument], count = arguments[operand.count_argument];
    uint32_t items = count;
    switch (operand.kind) {
    case OPERAND_NONE:
        return true;
    case OPERAND_WORD:
        return call->has_copies || place(call, pointer, operand.bytes, OPERAND_UPDATED, 1);
    case OPERAND_PATH:
        return place_path(call, pointer);
    case OPERAND_ADDRESS:
        return place_address(call, pointer, pointer + 1);
    case OPERAND_BITS:
        return place(call, pointer, (items + UINT64_C(63)) / 64 * 8, OPERAND_UPDATED, 1);
    case OPERAND_READ_VECTOR:
        return place_vectors(call, pointer, items, OPERAND_READ);
    case OPERAND_FILLED_VECTOR:
        return place_vectors(call, pointer, items, OPERAND_FILLED);
    case OPERAND_SENT_MESSAGES:
    case OPERAND_RECEIVED_MESSAGES:
        return place_messages(call, pointer, operand.unit ? &items : 0,
                              operand.kind == OPERAND_RECEIVED_MESSAGES);
    default:
        count = operand.unit == 1 ? count : (uint64_t)items * operand.unit;
        return count <= INT64_MAX &&
               place(call, pointer, count + operand.bytes, operand.kind, operand.unit);
    }
}

static bool place_all(struct call *call, uint64_t *arguments, const struct signature *signature)
{
    for (unsigned i = 0; i < MAX_OPERANDS; i++)
        if (!place_operand(call, arguments, signature->operands[i]))
            return false;
    return signature->kind != CALL_UNKNOWN;
}

void operands_open(struct call *call, const struct signature *signature)
{
    /* While it waits for the turn, another thread may close what it has looked at. */
    if (!place_all(call, call->arguments, signature) ||
        (pages_are_open() && !place_all(call, call->arguments, signature)))
        pages_open_all();
}

bool operands_copy(struct call *call, const struct signature *signature)
{
    uint64_t arguments[CALL_ARGUMENTS];
    __builtin_memcpy(arguments, call->arguments, sizeof arguments);
    call->has_copies = true;
    call->pieces_end = &call->pieces;
    call->room = (uint64_t)call->small_copies;
    call->room_end = call->room + sizeof call->small_copies;
    if (!place_all(call, arguments, signature)) {
        operands_finish(call, false);
        call->has_copies = false;
        return false;
    }
    for (const struct piece *piece = call->pieces; piece; piece = piece->next)
        if (piece->kind == OPERAND_UPDATED)
            __builtin_memcpy(piece->before, piece->copy, piece->size);
    __builtin_memcpy(call->arguments, arguments, sizeof arguments);
    return true;
}

/* Only the bytes that have changed, as another thread may have written to the others. */
static bool store_changes(const struct piece *piece)
{
    uint64_t i = 0;
    while (i < piece->size && piece->copy[i] == piece->before[i])
        i++;
    if (i < piece->size && !is_usable((uint64_t)piece->original, piece->size, OPERAND_UPDATED))
        return false;
    for (; i < piece->size; i++)
        if (piece->copy[i] != piece->before[i])
            piece->original[i] = piece->copy[i];
    return true;
}

static bool store_start(const struct piece *piece, uint64_t *units)
{
    uint64_t count = piece->size / piece->unit < *units ? piece->size / piece->unit : *units;
    *units -= count;
    if (count && !is_usable((uint64_t)piece->original, count * piece->unit, OPERAND_UPDATED))
        return false;
    __builtin_memcpy(piece->original, piece->copy, count * piece->unit);
    return true;
}

void operands_finish(struct call *call, bool was_made)
{
    uint64_t units = call->result > 0 ? call->result : 0;
    for (const struct piece *piece = call->pieces; was_made && piece; piece = piece->next)
        if ((piece->kind == OPERAND_UPDATED && !store_changes(piece)) ||
            (piece->kind == OPERAND_FILLED && !store_start(piece, &units)))
            call->result = -EFAULT;
    while (call->chunks) {
        struct chunk *chunk = call->chunks;
        call->chunks = chunk->next;
        system_call(__NR_munmap, (uint64_t)chunk, chunk->size, 0, 0);
    }
    call->pieces = 0;
}
