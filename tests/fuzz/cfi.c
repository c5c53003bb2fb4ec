/* .eh_frame_hdr, .eh_frame and a stack, each in a block of its own so that ASan sees its ends. */
#include "unwind/cfi.h"
#include "binary/eh_frame.h"
#include "tests/fuzz/fuzz.h"
#include "unwind/walk.h"

#define STACK_ADDRESS 0x10000
#define BIAS 0x1000

static bool check_row(uint64_t start, uint64_t end, G_GNUC_UNUSED unwind_rule rule, void *context)
{
    uint64_t *reached = context;
    g_assert_true(start == *reached && start < end);
    *reached = end;
    return true;
}

static bool read_stack(void *context, uint64_t address, uint64_t *value)
{
    const struct input *stack = context;
    if (stack->size < sizeof *value || address - STACK_ADDRESS > stack->size - sizeof *value)
        return false;
    memcpy(value, stack->bytes + (address - STACK_ADDRESS), sizeof *value);
    return true;
}

static void run(struct input input)
{
    uint64_t header_address = input_number(&input);
    struct input header, frames;
    if (!input_piece(&input, &header) || !input_piece(&input, &frames) || !frames.size)
        return;
    g_autofree uint8_t *own_header = g_memdup2(header.bytes, header.size);
    g_autofree uint8_t *own_frames = g_memdup2(frames.bytes, frames.size);
    struct cfi_source source = {own_frames, .frames_size = frames.size};
    cfi_read_header(&source, own_header, header.size, header_address);

    struct cfi_fde fde;
    for (uint64_t offset = 0; cfi_scan_fde(&source, &offset, &fde); offset = fde.next_offset) {
        uint64_t reached = fde.start;
        cfi_each_row(&fde, check_row, &reached);
        g_assert_true(reached == fde.end && fde.next_offset > offset);

        struct frame_registers frame = {fde.end + BIAS, STACK_ADDRESS, STACK_ADDRESS + 64};
        for (int depth = 0; depth < 8; depth++)
            if (walk_step(&frame, cfi_rule_at(&source, walk_rule_address(frame.ip) - BIAS),
                          read_stack, &input))
                break;
    }
}

static void seed(char **files)
{
    g_autoptr(GString) bytes = g_string_new(NULL), seed = g_string_new(NULL);
    seed_put_file(bytes, *files);
    OWNED(elf_file) *file = elf_file_from_memory(bytes->str, bytes->len, *files, NULL);
    const struct cfi_source *source = &eh_frame_of(file)->source;
    size_t size;
    const char *header = (const char *)elf_file_bytes(file, source->table_base, &size);
    seed_put_number(seed, source->table_base);
    g_string_append_len(seed, header, (const char *)(source->table + source->table_count) - header);
    g_string_append(seed, SEPARATOR);
    g_string_append_len(seed, (const char *)source->frames, (gssize)source->frames_size);
    g_string_append(seed, SEPARATOR);
    for (uint64_t i = 0; i < 32; i++) {
        uint64_t word =
            source->table_base + source->table[i % source->table_count].start + BIAS + 9;
        g_string_append_len(seed, (const char *)&word, sizeof word);
    }
    seed_add(seed->str, seed->len);
}

const struct fuzz_target cfi_target = {run, .seed = seed};
