/*
 * A double of libtorch_npu, after Ascend/pytorch (9e73e708a): torch_npu/csrc/profiler/mstx_mgr.cpp,
 * core/npu/NPUCachingAllocator.cpp and core/npu/register/FunctionLoader.cpp. It never reuses a
 * block.
 */
#include <limits.h>
#include <stdbool.h>

#include "../marks/mstx_loader.h"
#include "ascend.h"

#define SEGMENT (20 * MIB)
#define HOOK "libascend_kernel_hook.so"
/* As a static local of C++. */
#define ONCE(condition)           \
    ({                            \
        static int answer = -1;   \
        if (answer < 0)           \
            answer = (condition); \
        answer;                   \
    })

void npu_start(int index), npu_release(void *block);
void *npu_allocate(size_t size);
bool npu_marks_for_mspti(void);

static uint32_t device;
static size_t reserved;
static void *segments[64];

static bool is_preloaded(const char *name)
{
    char *list = strdupa(getenv("LD_PRELOAD") ?: ""), real[PATH_MAX];
    for (char *path; (path = strsep(&list, ":"));)
        if (realpath(path, real) && strlen(real) > strlen(name) &&
            !strcmp(real + strlen(real) - strlen(name), name))
            return true;
    return false;
}

static bool reports_memory(void)
{
    return ONCE(is_preloaded(HOOK)) && getenv("ASCEND_HOME_PATH");
}

bool npu_marks_for_mspti(void)
{
    return !ONCE(is_preloaded(HOOK));
}

void npu_start(int index)
{
    if (*(getenv("LD_PRELOAD") ?: ""))
        puts("LD_PRELOAD changes how functions are found");
    MUST(aclInit(NULL) == 0 && aclrtSetDevice(index) == 0);
    device = index;
}

static void *report_reserve(void *block)
{
    void *domain = CREATE("ptaCaching");
    ON_MEMORY(
        HEAP_REGISTER, domain,
        (&(struct heap_description){.range = &(struct virtual_range){device, block, reserved}}));
    return domain;
}

void *npu_allocate(size_t size)
{
    static char *next, *end;
    if (size > (size_t)(end - next)) {
        void **segment = &segments[reserved / SEGMENT];
        MUST(segment < segments + COUNT_OF(segments) && aclrtMalloc(segment, SEGMENT, 0) == 0);
        next = *segment;
        end = next + SEGMENT;
        reserved += SEGMENT;
    }
    char *block = next;
    next += size;
    if (reports_memory()) {
        void *domain = report_reserve(block);
        ON_MEMORY(REGIONS_REGISTER, domain,
                  (&(struct register_batch){
                      .count = 1, .ranges = &(struct virtual_range){device, block, size}}));
    }
    return block;
}

void npu_release(void *block)
{
    if (!reports_memory())
        return;
    void *domain = report_reserve(block);
    ON_MEMORY(REGIONS_UNREGISTER, domain,
              (&(struct unregister_batch){1, &(struct region_reference){BY_POINTER, block}}));
}
