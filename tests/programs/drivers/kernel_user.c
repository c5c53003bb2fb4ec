/* The drivers in Linux's own tree, by their installed headers; and xe, which has none. */
#include <amdgpu_drm.h>
#include <errno.h>
#include <i915_drm.h>
#include <linux/dma-heap.h>
#include <linux/kfd_ioctl.h>
#include <virtgpu_drm.h>

#include "kernel_double.h"

#define NODE "/dev/null"
#define OTHER_NODE "/dev/zero"

static SITE void dumb_buffer(int card, uint32_t handle, int name)
{
    struct drm_mode_create_dumb request = {.height = name, .width = 1000, .bpp = 32};
    struct drm_mode_create_dumb reply = request;
    reply.handle = handle;
    reply.size = name * DEVICE_PAGE;
    ANSWERED(card, DRM_IOCTL_MODE_CREATE_DUMB, request, reply);
    MADE(name, reply.size);
}

static void close_handle(int card, uint32_t handle)
{
    struct drm_gem_close request = {.handle = handle};
    ACCEPTED(card, DRM_IOCTL_GEM_CLOSE, request);
}

static SITE void dumb(void)
{
    int card = open_node(NODE), second = open_node(NODE);
    for (int handle = 1; handle <= 3; handle++)
        dumb_buffer(card, handle, handle);
    dumb_buffer(second, 1, 10);
    dumb_buffer(second, 2, 20);
    close_handle(card, 1);
    GONE(1);
    struct drm_mode_destroy_dumb destroy = {.handle = 2};
    ACCEPTED(card, DRM_IOCTL_MODE_DESTROY_DUMB, destroy);
    GONE(2);
    close(second);
    GONE(10), GONE(20);

    struct drm_mode_create_dumb request = {.height = 60000, .width = 60000, .bpp = 32};
    REFUSED(card, DRM_IOCTL_MODE_CREATE_DUMB, request, ENOMEM);
    note_failure(NULL);
}

/* Each later buffer is larger, so a release that comes early or late shows in the peak. */
static void descriptors(void)
{
    int card = open_node(NODE), copy = dup(card), replaced = open_node(NODE);
    dumb_buffer(replaced, 1, 50);
    MUST(dup2(card, replaced) == replaced);
    GONE(50);
    dumb_buffer(card, 1, 100);
    dumb_buffer(card, 2, 200);
    close(card);
    close_handle(copy, 1);
    GONE(100);
    close(copy);

    pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (child == 0) {
        close(replaced); // NOLINT(clang-analyzer-unix.Vfork): as Python's subprocess does
        _exit(0);
    }
    await_child(child);

    struct drm_prime_handle export = {.handle = 2}, exported = {2, .fd = open_node(OTHER_NODE)};
    ANSWERED(replaced, DRM_IOCTL_PRIME_HANDLE_TO_FD, export, exported);
    close(replaced);
    int importer = open_node(NODE);
    struct drm_prime_handle import = {.fd = exported.fd}, imported = {7, .fd = exported.fd};
    ANSWERED(importer, DRM_IOCTL_PRIME_FD_TO_HANDLE, import, imported);
    close(exported.fd);
    dumb_buffer(importer, 1, 400);
    close_handle(importer, 7);
    GONE(200);
}

static void closed_range(void)
{
    int kept = open_node(NODE), first = open_node(NODE), last = open_node(NODE);
    dumb_buffer(kept, 1, 1), dumb_buffer(first, 1, 2), dumb_buffer(last, 1, 4);
    MUST(close_range(kept, kept, CLOSE_RANGE_CLOEXEC) == 0);
    MUST(close_range(first, first, 0) == 0);
    GONE(2);
    dumb_buffer(last, 2, 8);
    closefrom(last);
    GONE(4), GONE(8);
}

static void unseen_copy(void)
{
    int card = open_node(NODE);
    dumb_buffer(card, 1, 1);
    close_handle(fcntl(card, F_DUPFD_CLOEXEC, 0), 1);
}

static void unseen_close(void)
{
    for (int name = 1; name <= 2; name++) {
        FILE *card = fdopen(open_node(NODE), "r+");
        dumb_buffer(fileno(card), 1, name);
        fclose(card);
    }
}

/* Another process's buffer gets a handle that a second open file also has. */
static void foreign_buffer(void)
{
    int importer = open_node(NODE);
    dumb_buffer(open_node(NODE), 1, 1);
    struct drm_prime_handle import = {1, .fd = open_node(OTHER_NODE)};
    ACCEPTED(importer, DRM_IOCTL_PRIME_FD_TO_HANDLE, import);
    close_handle(importer, 1);
}

static SITE void amdgpu(void)
{
    int card = open_node(NODE);
    for (uint32_t handle = 1; handle <= 2; handle++) {
        union drm_amdgpu_gem_create request = {
            .in = {.bo_size = handle * MIB, .domains = AMDGPU_GEM_DOMAIN_VRAM}};
        union drm_amdgpu_gem_create reply = {.out.handle = handle};
        ANSWERED(card, DRM_IOCTL_AMDGPU_GEM_CREATE, request, reply);
        MADE(handle, handle * MIB);
    }
    close_handle(card, 1);
    GONE(1);
    union drm_amdgpu_cs submission = {0}; /* its number is virtio-gpu's for a new buffer */
    ACCEPTED(card, DRM_IOCTL_AMDGPU_CS, submission);
}

static SITE void i915(void)
{
    int card = open_node(NODE);
    struct drm_i915_gem_create request = {.size = 100}, reply = {DEVICE_PAGE, .handle = 1};
    ANSWERED(card, DRM_IOCTL_I915_GEM_CREATE, request, reply);
    MADE(1, DEVICE_PAGE);
    struct drm_i915_gem_create_ext extended = {.size = MIB, .handle = 2};
    ACCEPTED(card, DRM_IOCTL_I915_GEM_CREATE_EXT, extended);
    MADE(2, MIB);
    close_handle(card, 1), close_handle(card, 2);
    GONE(1), GONE(2);
}

static SITE void xe(void)
{
    struct {
        uint64_t extensions, size;
        uint32_t placement, flags, vm, handle;
        uint64_t rest[3];
    } request = {.size = MIB, .handle = 5};
    int card = open_node(NODE);
    ACCEPTED(card, DRM_IOWR(DRM_COMMAND_BASE + 1, request), request);
    MADE(5, MIB);
    close_handle(card, 5);
    GONE(5);
}

static SITE void virtio(void)
{
    int card = open_node(NODE);
    struct drm_virtgpu_resource_create request = {
        .size = DEVICE_PAGE, .stride = 64, .bo_handle = 1};
    ACCEPTED(card, DRM_IOCTL_VIRTGPU_RESOURCE_CREATE, request);
    MADE(1, DEVICE_PAGE);
    struct { /* newer than libdrm's header */
        uint32_t memory, flags, handle, resource;
        uint64_t size, rest[3];
    } blob = {.size = MIB, .handle = 2};
    ACCEPTED(card, DRM_IOWR(DRM_COMMAND_BASE + 0x0a, blob), blob);
    MADE(2, MIB);
    struct { /* as include/uapi/drm/virtgpu_drm.h has it since it gained blob_hints */
        uint32_t memory, flags, handle, resource;
        uint64_t size, rest[3];
        uint32_t hints, padding;
    } hinted = {.size = 2 * MIB, .handle = 3};
    ACCEPTED(card, DRM_IOWR(DRM_COMMAND_BASE + 0x0a, hinted), hinted);
    MADE(3, 2 * MIB);
    close_handle(card, 1), close_handle(card, 2);
    GONE(1), GONE(2);
}

static SITE void kfd(void)
{
    int node = open_node(NODE);
    struct kfd_ioctl_alloc_memory_of_gpu_args request = {.gpu_id = 4242};
    for (uint64_t i = 1; i <= 3; i++) {
        request.size = i * MIB;
        request.handle = (uint64_t)request.gpu_id << 32 | i;
        request.flags = i < 3 ? KFD_IOC_ALLOC_MEM_FLAGS_VRAM : KFD_IOC_ALLOC_MEM_FLAGS_DOORBELL;
        ACCEPTED(node, AMDKFD_IOC_ALLOC_MEMORY_OF_GPU, request);
    }
    MADE(1, MIB), MADE(2, 2 * MIB);
    struct kfd_ioctl_free_memory_of_gpu_args release = {request.handle - 2};
    ACCEPTED(node, AMDKFD_IOC_FREE_MEMORY_OF_GPU, release);
    GONE(1);
}

static SITE void dma_heap(void)
{
    int heap = open_node(NODE);
    struct dma_heap_allocation_data request = {0};
    for (size_t i = 1; i <= 2; i++) {
        request = (struct dma_heap_allocation_data){i * MIB, .fd = open_node(OTHER_NODE)};
        ACCEPTED(heap, DMA_HEAP_IOCTL_ALLOC, request);
        MADE(i, i * MIB);
    }
    close(heap);
    close((int)request.fd);
    GONE(2);
}

static void longer_struct(void)
{
    struct {
        struct drm_mode_create_dumb known;
        uint64_t more;
    } request = {{.handle = 1, .size = MIB}, 0};
    int card = open_node(NODE);
    for (int i = 0; i < 3; i++)
        ACCEPTED(card, DRM_IOWR(_IOC_NR(DRM_IOCTL_MODE_CREATE_DUMB), request), request);
}

SCENARIOS(SCENARIO(dumb), SCENARIO(descriptors), SCENARIO(amdgpu), SCENARIO(i915), SCENARIO(xe),
          SCENARIO(virtio), SCENARIO(kfd), SCENARIO(dma_heap), SCENARIO(longer_struct),
          SCENARIO(closed_range), SCENARIO(unseen_copy), SCENARIO(unseen_close),
          SCENARIO(foreign_buffer))
