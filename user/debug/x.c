#include <inttypes.h>
#include <string.h>
#include <sys/uio.h>

#include "debug/commands.h"
#include "debug/inspection.h"
#include "debug/live_blocks.h"
#include "debug/location.h"
#include "debug/values.h"
#include "session/layers.h"

/* Nothing is mapped this low, so a decimal number up to here is a count and no address. */
#define MAX_VALUES 65535
#define DEFAULT_LINES 4
#define DEFAULT_STRING_BYTES 256

struct request {
    const char *address;
    const struct value_type *type;
    uint64_t count;
};

static bool parse_request(char **words, struct request *request, GError **error)
{
    for (; *words; words++) {
        const struct value_type *type = value_type_find(*words);
        guint64 count;
        bool is_number = g_ascii_string_to_unsigned(*words, 10, 0, UINT64_MAX, &count, NULL);
        if (type && !request->type)
            request->type = type;
        else if (is_number && count && count <= MAX_VALUES && !request->count)
            request->count = count;
        else if (!request->address && !(is_number && count <= MAX_VALUES))
            request->address = *words;
        else
            return failure(error,
                           "'x' takes one address, one count from 1 to %d and one type, so not "
                           "'%s'. The types are " VALUE_TYPE_NAMES,
                           MAX_VALUES, *words);
    }
    return true;
}

struct holder {
    const char *device; /* unless it is the host, or there is no block */
    bool is_opaque;
    uint64_t bytes_left; /* in the smallest block */
};

static struct holder find_holder(struct debugger *debugger, uint64_t address)
{
    struct holder holder = {0};
    const struct replay *replay = live_replay_lock(debugger->live);
    for (const struct ledger *ledger = replay_first_ledger(replay, debugger->image); ledger;
         ledger = ledger->next_of_image) {
        struct live_block live = live_block_at_or_below(ledger, address);
        if (!live_block_holds(&live, address))
            continue;
        uint64_t left = live.address + live.bytes - address;
        holder.bytes_left = holder.bytes_left ? MIN(holder.bytes_left, left) : left;
        holder.is_opaque |= live.block->is_opaque;
        if (live.block->is_opaque || !g_str_equal(ledger->device, HOST_DEVICE))
            holder.device = ledger->device;
    }
    live_replay_unlock(debugger->live);
    return holder;
}

/*
 * A watch may have closed the pages of a block, so the host's are read whatever their protection.
 * A device's addresses are often reserved by closed pages, which would then read as zeros.
 */
static size_t read_memory(const struct debugger *debugger, const struct objects *objects,
                          bool is_of_device, uint64_t address, uint8_t *bytes, size_t size)
{
    size_t done = 0;
    while (done < size) {
        size_t piece = MIN(size - done, PAGE_BYTES - (address + done) % PAGE_BYTES);
        struct iovec ours = {bytes + done, piece}, theirs = {(void *)(address + done), piece};
        if (is_of_device ? process_vm_readv(debugger->thread, &ours, 1, &theirs, 1, 0) < 0
                         : !objects_read(objects, address + done, bytes + done, piece))
            break;
        done += piece;
    }
    return done;
}

static void say_values(struct debugger *debugger, const struct value_type *type, uint64_t address,
                       const uint8_t *bytes, size_t count)
{
    for (size_t first = 0; first < count; first += type->per_line) {
        g_autoptr(GString) line = g_string_new(NULL);
        for (size_t i = first; i < MIN(count, first + type->per_line); i++) {
            uint64_t bits = 0;
            memcpy(&bits, bytes + i * type->bytes, type->bytes);
            g_autofree char *text = type->format(bits, type->bytes);
            g_string_append_printf(line, " %*s", (int)type->width, text);
        }
        debugger_say(debugger, "0x%" PRIx64 ":%s", address + first * type->bytes, line->str);
    }
}

static bool run_x(struct debugger *debugger, char **words, GError **error)
{
    struct request request = {0};
    struct location location;
    if (!parse_request(words, &request, error) ||
        !location_parse(debugger, request.address ?: EVENT_BLOCK, &location, error))
        return false;
    uint64_t address = location.address;
    struct holder holder = find_holder(debugger, address);
    if (holder.is_opaque)
        return failure(error,
                       "0x%" PRIx64 " is the handle of a block on %s, and not where its bytes are; "
                       "look at a copy that the program makes on the host",
                       address, holder.device);
    const struct objects *objects = inspection_scan(debugger, error);
    if (!objects)
        return false;

    const struct value_type *type = request.type ?: value_type_find("hex");
    uint64_t usual = type->format ? DEFAULT_LINES * type->per_line : DEFAULT_STRING_BYTES;
    uint64_t left = location.bytes ?: holder.bytes_left;
    size_t size = type->bytes * (request.count
                                     ?: left ? CLAMP(left / type->bytes, 1, usual)
                                             : usual);
    g_autofree uint8_t *bytes = g_malloc0(size + 1);
    size_t got = read_memory(debugger, objects, holder.device, address, bytes, size);
    if (!type->format && got) {
        bool has_ended = memchr(bytes, 0, got);
        debugger_say(debugger, "0x%" PRIx64 ": \"%s\"%s", address, bytes, has_ended ? "" : "...");
        if (has_ended)
            return true;
    } else if (type->format) {
        say_values(debugger, type, address, bytes, got / type->bytes);
    }
    if (got == size)
        return true;
    if (holder.device)
        return failure(error,
                       "0x%" PRIx64 " is in the memory of %s, which the host cannot read; look at "
                       "a copy that the program makes on the host",
                       address + got, holder.device);
    return failure(error, "there is no memory that can be read at 0x%" PRIx64, address + got);
}

const struct debug_command x_command = {
    .name = "x",
    .operands = "[ADDRESS] [COUNT] [TYPE]",
    .summary = "Show memory as numbers or text",
    .details =
        LOCATION_HELP "\nTYPE is one of " VALUE_TYPE_NAMES ".\nThe three may come in any order.",
    .keywords = VALUE_TYPE_NAMES " " EVENT_BLOCK,
    .needs_process = true,
    .run = run_x,
};
