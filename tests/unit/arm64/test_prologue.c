#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>

#include "code/landing.h"
#include "code/prologue.h"
#include "machine/constants.h"
#include "tests/unit/arm64/assemble.h"
#include "tests/unit/suite.h"

#define CONSTANTS "; .p2align 4; 9: .quad 40, -2"
#define ROOM_BYTES (UINT64_C(1) << 16)

typedef long function(long);

static struct prologue *prologue_of(struct elf_file *file, GError **error)
{
    struct elf_function found = binaries_function(file, "f");
    return prologue_new(file, found.address, found.size, error);
}

static const struct {
    const char *body;
    unsigned skipped, pushed;
    long of_zero, of_seven;
} movable[] = {
    {"add x0,x0,1; ret", 0, 0, 1, 8},
    {"ret", 0, 0, 0, 7},
    {"stp x29,x30,[sp,-32]!; add x0,x0,2; ldp x29,x30,[sp],32; ret", 0, 32, 2, 9},
    {"str x30,[sp,-16]!; ldr x30,[sp],16; ret", 0, 16, 0, 7},
    {"stp d8,d9,[sp,-48]!; add sp,sp,48; ret", 0, 48, 0, 7},
    {"sub sp,sp,8192; add sp,sp,8192; ret", 0, 8192, 0, 7},
    {"bti c; add x0,x0,1; ret", 4, 0, 1, 8},
    {"paciasp; stp x29,x30,[sp,-16]!; bl g; ldp x29,x30,[sp],16; autiasp; ret", 4, 16, 0, 0},
    {"pacibsp; add x0,x0,3; retab", 4, 0, 3, 10},
    {"cbz x0,1f; mov x0,2; ret; 1: mov x0,3; ret", 0, 0, 3, 2},
    {"tbnz x0,2,1f; mov x0,2; ret; 1: mov x0,3; ret", 0, 0, 2, 3},
    {"b.al 1f; mov x0,2; ret; 1: mov x0,3; ret", 0, 0, 3, 3},
    {"b g", 0, 0, 0, 0},
    {"adr x1,9f; ldr x1,[x1]; add x0,x0,x1; ret" CONSTANTS, 0, 0, 40, 47},
    {"adrp x17,9f; ldr x1,[x17,:lo12:9f]; add x0,x0,x1; ret" CONSTANTS, 0, 0, 40, 47},
    {"ldr x1,9f; add x0,x0,x1; ret" CONSTANTS, 0, 0, 40, 47},
    {"ldr w0,9f+8; ret" CONSTANTS, 0, 0, 0xfffffffe, 0xfffffffe},
    {"ldrsw x0,9f+8; ret" CONSTANTS, 0, 0, -2, -2},
    {"ldr d0,9f; fmov x0,d0; ret" CONSTANTS, 0, 0, 40, 40},
    {"ldr q0,9f; mov x0,v0.d[1]; ret" CONSTANTS, 0, 0, -2, -2},
    {"prfm pldl1keep,9f; ret" CONSTANTS, 0, 0, 0, 7},
};

/* Moves the prologue of a.so's `f` to `room`, and destroys the original. */
static function *move(const struct prologue *prologue, struct elf_file *file, uint8_t *room)
{
    g_autofree char *path = g_canonicalize_filename(elf_file_path(file), NULL);
    uint8_t *start = dlsym(dlopen(path, RTLD_NOW), "f");
    uint64_t bias = (uint64_t)start - binaries_function(file, "f").address;
    g_autoptr(GByteArray) code = g_byte_array_new();
    struct cfi_writer rules = cfi_writer_new();
    prologue_emit(prologue, bias, &(struct assembler){code, (uint64_t)room}, &rules);
    cfi_writer_finish(&rules, code, (uint64_t)room);
    memcpy(room, code->data, code->len);
    ck_assert_int_eq(mprotect(room, ROOM_BYTES, PROT_READ | PROT_EXEC), 0);

    uint8_t *old = (uint8_t *)(prologue->address + bias), *page = (void *)PAGE_FLOOR((uint64_t)old);
    ck_assert_int_eq(mprotect(page, PAGE_BYTES, PROT_READ | PROT_WRITE), 0);
    memset(old, 0, JUMP_SIZE);
    ck_assert_int_eq(mprotect(page, PAGE_BYTES, PROT_READ | PROT_EXEC | PROT_BTI), 0);
    return (function *)room;
}

static uint8_t *map_room(void)
{
    return mmap(NULL, ROOM_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

START_TEST(moved_instruction_does_the_same)
{
    struct elf_file *file = assemble(movable[_i].body, "");
    struct prologue *prologue = prologue_of(file, NULL);
    ck_assert_ptr_nonnull(prologue);
    ck_assert_uint_eq(prologue->address,
                      binaries_function(file, "f").address + movable[_i].skipped);
    ck_assert_uint_eq(prologue->pushed, movable[_i].pushed);
    function *moved = move(prologue, file, map_room());
    ck_assert_int_eq(moved(0), movable[_i].of_zero);
    ck_assert_int_eq(moved(7), movable[_i].of_seven);
}
END_TEST

START_TEST(moved_branch_reaches_any_target)
{
    struct elf_file *file = assemble("cbz x0,g; ret", "");
    struct prologue *prologue = prologue_of(file, NULL);
    uint8_t *room = map_room();
    g_autofree char *path = g_canonicalize_filename(elf_file_path(file), NULL);
    uint64_t bias = (uint64_t)dlsym(dlopen(path, RTLD_NOW), "f") - prologue->address;
    uint8_t *far = mmap(room + 4 * BRANCH_REACH, ROOM_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    ck_assert_ptr_ne(far, MAP_FAILED);
    /* BTI guards it, and it has no bti. */
    memcpy(far, (uint32_t[]){OP_ADD(0, 0, 3), OP_RETURN_TO(LR)}, 2 * sizeof(uint32_t));
    ck_assert_int_eq(mprotect(far, ROOM_BYTES, PROT_READ | PROT_EXEC | PROT_BTI), 0);
    prologue->moved.target = (uint64_t)far - bias;
    function *moved = move(prologue, file, room);
    ck_assert_int_eq(moved(0), 3);
    ck_assert_int_eq(moved(7), 7);
}
END_TEST

static const char *const unmovable[][2] = {
    {"svc 0; ret", "cannot be moved"},
    {"blr x1; ret", "indirect call"},
    {"bti c", "shorter than a branch"},
};

START_TEST(refusal_says_why)
{
    g_autoptr(GError) error = NULL;
    ck_assert_ptr_null(prologue_of(assemble(unmovable[_i][0], ""), &error));
    ck_assert_ptr_nonnull(strstr(error->message, unmovable[_i][1]));
}
END_TEST

START_TEST(branch_is_read_back)
{
    const uint64_t from = UINT64_C(1) << 40;
    uint8_t jump[JUMP_SIZE];
    for (int side = -1; side <= 1; side += 2) {
        jump_encode(jump, from, from + side * HOOK_REACH);
        ck_assert_uint_eq(jump_target(jump, from), from + side * HOOK_REACH);
    }
    ck_assert_uint_eq(jump_target((const uint8_t *)&(uint32_t){OP_BRANCH_AND_LINK}, from), 0);
}
END_TEST

#define FRAME(size)                                                                       \
    "stp x29,x30,[sp,-" #size "]!; .cfi_def_cfa_offset " #size "; .cfi_offset 29,-" #size \
    "; .cfi_offset 30,8-" #size "; str x20,[sp,16]; .cfi_offset 20,16-" #size "; nop; "

static const struct {
    const char *body;
    unsigned room, frame_size;
    bool is_signed;
} landings[] = {
    {FRAME(32) "blr x20; ret", 0, 32, false},
    {"paciasp; .cfi_negate_ra_state; " FRAME(48) "blr x20; ret", 0, 48, true},
    {FRAME(32) "mov x29,sp; .cfi_def_cfa_register 29; nop; blr x20; ret", 128, 160, false},
    /* No room; a register that is not saved; the other key; and the return address's slot taken. */
    {FRAME(32) "blr x20; ret", 128, 0, false},
    {FRAME(32) "blr x21; ret", 0, 0, false},
    {"pacibsp; .cfi_negate_ra_state; " FRAME(32) "blr x20; ret", 0, 0, false},
    {FRAME(32) "str x21,[sp,24]; .cfi_offset 21,-8; nop; blr x20; ret", 0, 0, false},
    {FRAME(48) "str d8,[sp,24]; .cfi_offset 72,-24; nop; blr x20; ret", 0, 0, false},
};

START_TEST(landing_needs_a_frame_that_can_be_imitated)
{
    struct landing landing;
    bool is_found = landing_find(assemble(landings[_i].body, "-Wl,--eh-frame-hdr"),
                                 landings[_i].room, &landing);
    ck_assert_uint_eq(is_found ? landing.frame_size : 0, landings[_i].frame_size);
    ck_assert(!is_found || (landing.called == 20 && landing.is_signed == landings[_i].is_signed));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, binaries_enter_folder, binaries_remove_folder);
    tcase_add_loop_test(tests, moved_instruction_does_the_same, 0, G_N_ELEMENTS(movable));
    tcase_add_test(tests, moved_branch_reaches_any_target);
    tcase_add_loop_test(tests, refusal_says_why, 0, G_N_ELEMENTS(unmovable));
    tcase_add_test(tests, branch_is_read_back);
    tcase_add_loop_test(tests, landing_needs_a_frame_that_can_be_imitated, 0,
                        G_N_ELEMENTS(landings));
}
