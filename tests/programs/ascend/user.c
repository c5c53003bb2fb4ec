/* Calls Ascend's three libraries, for the doubles. */
#include "../device_user.h"
#include "ascend.h"

#define DEVICE_SITE(name, size) BLOCK_SITE(name, aclrtMalloc(&made, size, 0), size)

static SITE void plain(void)
{
    char *range = (char *)0x700000000000;
    OK(aclrtSetDevice(0));
    OK(aclrtFree(releasing(BLOCK(aclrtMalloc(&made, 100, 0), 100))));
    BLOCK(aclrtMalloc(&made, 3 * MIB, 0), 3 * MIB);
    OK(halMemFree(releasing(BLOCK(halMemAlloc(&made, 200, HAL_DEVICE), 200))));
    FAILS(aclrtMalloc(&(void *){NULL}, 2048 * MIB, 0));
    /* Both pieces outlive their handles while they are mapped. */
    void *piece = NULL;
    for (size_t i = 0; i < 2; i++) {
        piece = BLOCK(aclrtMallocPhysical(&made, MIB, &(struct acl_place){.side = 1}, 0), MIB);
        OK(aclrtMapMem(range + i * MIB, MIB, 0, piece, 0));
        OK(aclrtFreePhysical(piece));
    }
    releasing(piece);
    OK(aclrtUnmapMem(range + MIB));
}

static SITE void pinned(void)
{
    OK(aclrtFreeHost(releasing(BLOCK(aclrtMallocHost(&made, 300), 300))));
    BLOCK(halMemAlloc(&made, 400, HAL_HOST | 3), 400);
    BLOCK(halMemCreate(&made, 500, &(struct hal_place){.side = 0}, 0), 500);
}

DEVICE_SITE(on_1, 10)
DEVICE_SITE(on_2, 20)
DEVICE_SITE(on_3, 30)
DEVICE_SITE(on_4, 40)
BLOCK_SITE(on_5, halMemAlloc(&made, 50, HAL_DEVICE | HAL_HUGE_PAGES | 5), 50)
BLOCK_SITE(on_6, halMemCreate(&made, 60, &(struct hal_place){.side = 1, .device = 6}, 0), 60)
BLOCK_SITE(on_7, aclrtMallocPhysical(&made, 70, &(struct acl_place){.side = 1, .device = 7}, 0), 70)

static void *shared_context;

static void *use_shared_context(void *unused)
{
    OK(aclrtSetCurrentContext(shared_context));
    on_1();
    return unused;
}

static void devices(void)
{
    OK(aclrtSetDevice(1));
    OK(aclrtSetDevice(1));
    MUST(aclrtSetDevice(99));
    on_1();
    OK(aclrtGetCurrentContext(&shared_context));
    in_threads(1, use_shared_context);
    OK(aclrtResetDevice(1));

    OK(aclrtCreateContext(&(void *){NULL}, 2));
    on_2();
    OK(aclrtSetDevice(3));
    releasing(on_3());
    OK(aclrtResetDevice(3));
    OK(aclrtSetDevice(4));
    OK(aclrtSetDevice(4));
    releasing(on_4());
    OK(aclrtResetDeviceForce(4));
    on_5();
    on_6();
    on_7();
}

static void unknown_kind(void)
{
    OK(halMemAlloc(&(void *){NULL}, 100, HAL_UNKNOWN));
}

DEVICE_SITE(input, 4000)
DEVICE_SITE(output, 8000)
DEVICE_SITE(untouched, 100)

static void launches(void)
{
    static char add, scale, binary;
    void *from = input(), *to = output(), *function;
    void *words[128] = {from, to, untouched()};
    struct launch_arguments only_first = {words, NULL, 8};
    OK(rtFunctionRegister(&binary, &add, "add", NULL, 0));
    OK(rtFunctionRegister(&binary, &scale, "_Z5scalePf", NULL, 0));
    OK(aclrtBinaryGetFunction(&binary, "custom", &function));
    OK(rtKernelLaunch(&add, 1, words, 16, NULL, NULL));
    OK(rtKernelLaunchWithFlagV2(&scale, 1, &only_first, NULL, NULL, 0, NULL));
    OK(rtKernelLaunchWithHandleV2(&binary, 0, 1, &only_first, NULL, NULL, NULL));
    OK(aclrtLaunchKernelWithHostArgs(function, 1, NULL, NULL, words, 8, NULL, 0));
    OK(aclrtLaunchKernel(function, 1, from, 8, NULL));
    OK(aclrtMemcpy(to, 8000, from, 200, 3));
    OK(aclrtMemcpy2d(to, 64, words, 32, 8, 5, 1));
    OK(aclrtMemset(from, 4000, 0, 100));
}

SCENARIOS(SCENARIO(plain), SCENARIO(pinned), SCENARIO(devices), SCENARIO(unknown_kind),
          SCENARIO(launches))
