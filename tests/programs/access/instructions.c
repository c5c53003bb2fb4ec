/* Touches a block with one kind of instruction in each function, and prints the bytes of each. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define SIZE 20000
#define KEPT __attribute__((noinline, noclone))
/* %0 is the block, and %1 another that is not traced. */
// NOLINTBEGIN(bugprone-macro-parentheses): assembly must be a bare string
#define CASE(name, feature, read, written, code)                                          \
    static KEPT __attribute__((target(feature))) void name(char *block)                   \
    {                                                                                     \
        if (!__builtin_cpu_supports(feature))                                             \
            return;                                                                       \
        __asm__ volatile(code                                                             \
                         :                                                                \
                         : "b"(block), "d"(&outside)                                      \
                         : "rax", "rcx", "rsi", "rdi", "xmm0", "xmm1", "xmm2", "memory"); \
        printf(#name " %d %d\n", read, written);                                          \
    }
// NOLINTEND(bugprone-macro-parentheses)

static struct {
    int32_t mask[8], indexes[8];
    char room[SIZE];
} outside = {{-1, 0, -1, -1, 0, 0, 0, 0}, {0, 2000, 5, 4000, 1, 1, 1, 1}, {0}};

CASE(plain, "sse2", 1 + 8, 2, "movb 3(%0), %%al; mov 8(%0), %%rax; movw %%ax, 100(%0)")
CASE(modify, "sse2", 4 + 8, 4 + 8, "addl $1, (%0); lock xadd %%rax, 8(%0)")
CASE(vector, "sse2", 16, 16, "movups 32(%0), %%xmm0; movups %%xmm0, 64(%0)")
CASE(past_the_end, "sse2", 4, 0, "movups 19996(%0), %%xmm0")
CASE(fill, "sse2", 0, 8 * 2000, "mov %0, %%rdi; mov $2000, %%ecx; rep stosq")
CASE(copy_out, "sse2", 9000, 0, "mov %0, %%rsi; lea 64(%1), %%rdi; mov $9000, %%ecx; rep movsb")
CASE(copy_backwards, "sse2", 10, 10,
     "lea 50(%0), %%rsi; lea 90(%0), %%rdi; mov $10, %%ecx; std; rep movsb; cld")
CASE(masked_avx, "avx2", 12, 12,
     "vmovups (%1), %%ymm1; vmaskmovps 64(%0), %%ymm1, %%ymm0; vpmaskmovd %%ymm0, %%ymm1, 8(%0)")
CASE(gather, "avx2", 12, 0,
     "vmovups (%1), %%ymm1; vmovups 32(%1), %%ymm2; vgatherdps %%ymm1, 4(%0,%%ymm2,4), %%ymm0")
CASE(masked_avx512, "avx512bw", 5 * 4 + 5 * 8, 5,
     "mov $0xd6, %%eax; kmovq %%rax, %%k1; mov $3, %%ecx;"
     "vmovups 128(%0,%%rcx,4), %%zmm0%{%%k1%}; vaddpd 64(%0), %%zmm0, %%zmm0%{%%k1%};"
     "vmovdqu8 %%zmm0, 192(%0)%{%%k1%}")
CASE(broadcast, "avx512bw", 4, 0, "vaddps 8(%0)%{1to16%}, %%zmm0, %%zmm0")
/* The decoder does not know which lanes of memory this one takes. */
CASE(undecoded, "avx512bw", 0, 0,
     "mov $6, %%eax; kmovq %%rax, %%k1; vexpandps (%0), %%zmm0%{%%k1%}")

static KEPT char *make_block(void)
{
    return malloc(SIZE);
}

int main(void)
{
    char *block = make_block(), *neighbour = malloc(SIZE);
    void (*const cases[])(char *) = {plain,  modify,        vector,         past_the_end,
                                     fill,   copy_out,      copy_backwards, masked_avx,
                                     gather, masked_avx512, broadcast,      undecoded};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        cases[i](block);
    *(volatile char *)neighbour = 1;
    free(block);
    *(volatile char *)malloc(SIZE) = 1;
    return 0;
}
