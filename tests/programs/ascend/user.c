/* Calls Ascend's libraries, for the doubles. */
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

    OK(aclrtFreeWithDevSync(
        releasing(BLOCK(aclrtMallocForTaskScheduler(&made, 600, 0, NULL), 600))));
    OK(aclrtFree(releasing(BLOCK(aclrtMemAllocManaged(&made, 700, 1), 700))));
    BLOCK(halMemAlloc(&made, 800, HAL_MANAGED), 800);
}

/* The first piece is kept by its retained handle alone. */
static SITE void retained(void)
{
    char *range = (char *)0x710000000000;
    void *again = NULL;
    for (size_t i = 1; i <= 2; i++) {
        void *piece =
            BLOCK(aclrtMallocPhysical(&made, i * MIB, &(struct acl_place){.side = 1}, 0), i * MIB);
        OK(aclrtMapMem(range, i * MIB, 0, piece, 0));
        OK(aclrtMemRetainAllocationHandle(range, &again));
        OK(aclrtFreePhysical(piece));
        OK(aclrtUnmapMem(range));
    }
    OK(aclrtFreePhysical(releasing(again)));
}

static SITE void pinned(void)
{
    OK(aclrtFreeHost(releasing(BLOCK(aclrtMallocHost(&made, 300), 300))));
    OK(aclrtFreeHostWithDevSync(releasing(BLOCK(aclrtMallocHost(&made, 350), 350))));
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

static SITE void on_8(void)
{
    void *pool, *unchanged = &pool;
    OK(aclrtMemPoolCreate(&pool, &(struct acl_pool){.device = 8, .side = 1}));
    BLOCK(aclrtMemPoolMallocAsync(&made, 80, pool, NULL), 80);
    OK(aclrtMemPoolFreeAsync(releasing(BLOCK(aclrtMemPoolMallocAsync(&made, 81, pool, NULL), 81)),
                             NULL));
    OK(aclrtMemPoolMallocAsync(&unchanged, 0, pool, NULL));
}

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
    on_8();
}

/* The runtime reads the variable once. */
static void choose_devices(void)
{
    setenv("ASCEND_RT_VISIBLE_DEVICES", "2,5", 1);
    OK(aclInit(NULL));
    setenv("ASCEND_RT_VISIBLE_DEVICES", "0", 1);
}

static void ready(void)
{
    pause_at("ready");
}

static void done(void)
{
    pause_at("done");
}

static void start(void)
{
    OK(aclInit(NULL));
}

#define PIECE(size, ...) \
    BLOCK(aclrtMallocPhysical(&made, size, &(struct acl_place){__VA_ARGS__}, 0), size)

/* With devices 2 and 5 visible. Both give their first piece the same id. */
static SITE void two_cards(void)
{
    OK(drvGetPlatformInfo(&(uint32_t){0}));
    OK(aclrtSetDevice(1));
    BLOCK(aclrtMalloc(&made, 2 * MIB - 32, 0), 2 * MIB - 32);
    BLOCK(halMemAlloc(&made, 4 * MIB, HAL_DEVICE | 5), 4 * MIB);
    BLOCK(halMemCreate(&made, 8 * MIB, &(struct hal_place){.side = 1, .device = 5}, 0), 8 * MIB);
    OK(aclrtFree(releasing(BLOCK(aclrtMalloc(&made, MIB, 0), MIB))));
    FAILS(aclrtMalloc(&(void *){NULL}, 2048 * MIB, 0));
    FAILS(aclrtMallocPhysical(&(void *){NULL}, 2048 * MIB,
                              &(struct acl_place){.side = 1, .device = 1}, 0));

    OK(aclrtFreePhysical(releasing(PIECE(16 * MIB, .side = 1))));
    PIECE(32 * MIB, .side = 1);

    BLOCK(aclrtMallocHost(&made, 64 * MIB - 32), 64 * MIB - 32);
    OK(aclrtFreeHost(releasing(BLOCK(aclrtMallocHost(&made, MIB), MIB))));
    PIECE(128 * MIB, .side = 0);
    OK(aclrtFreePhysical(releasing(PIECE(MIB, .side = 0))));
}

static void hidden_card(void)
{
    OK(halMemAlloc(&(void *){NULL}, 256 * MIB, HAL_DEVICE | 3));
}

static void reset_second_card(void)
{
    OK(aclrtResetDevice(1));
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
    struct launch_arguments only_first = {words, .size = 8};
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

/* Each kernel is named after the call that launches it. */
static void *kernel(const char *name)
{
    void *function;
    OK((*name == 'a' ? rtBinaryGetFunctionByName : rtsFuncGetByName)(NULL, name, &function));
    return function;
}

static void launches_by_handle(void)
{
    void *from = input(), *words[128] = {from, untouched()}, *pointers[32] = {&from};
    void *targets[64] = {output()}, *sources[64] = {from};
    size_t rooms[64] = {8000}, sizes[64] = {300};
    OK(aclrtLaunchKernelWithArgsArray(kernel("acl_array"), 1, NULL, NULL, pointers));
    OK(rtLaunchKernelWithArgsArray(kernel("array"), 1, NULL, NULL, pointers));
    OK(rtsLaunchKernelWithHostArgs(kernel("host"), 1, NULL, NULL, words, 8, NULL, 0));
    OK(rtLaunchKernelByFuncHandleV3(kernel("v3"), 1, &(struct launch_arguments){words, .size = 8},
                                    NULL, NULL));
    OK(rtLaunchKernelByFuncHandleV3(kernel("v3_on_device"), 1,
                                    &(struct launch_arguments){from, .size = 8, .is_on_device = 1},
                                    NULL, NULL));
    OK(rtLaunchKernelByFuncHandleV2(kernel("v2"), 1, words, NULL, NULL));
    OK(rtLaunchKernelByFuncHandle(kernel("v1"), 1, words, NULL));
    OK(rtsLaunchKernelWithConfig(kernel("config"), 1, NULL, NULL, words, NULL));
    OK(rtsLaunchKernelWithDevArgs(kernel("device"), 1, NULL, NULL, from, 8, NULL));
    OK(aclrtMemcpyBatchV2(targets, rooms, sources, sizes, 1, NULL, NULL, 0));
    OK(aclrtMemcpyBatchAsyncV2(targets, rooms, sources, sizes, 1, NULL, NULL, 0, NULL));
}

SCENARIOS(SCENARIO(start), SCENARIO(done), SCENARIO(ready), SCENARIO(choose_devices),
          SCENARIO(two_cards), SCENARIO(hidden_card), SCENARIO(reset_second_card),
          SCENARIO(retained), SCENARIO(launches_by_handle), SCENARIO(plain), SCENARIO(pinned),
          SCENARIO(devices), SCENARIO(unknown_kind), SCENARIO(launches))
