/* Allocates from real kernel drivers: dumb buffers on the first DRM card, and the system dma-heap.
 */
#include <fcntl.h>
#include <libdrm/drm.h>
#include <linux/dma-heap.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "../truth.h"

#define REQUEST(rows) (&(struct drm_mode_create_dumb){.height = (rows), .width = 1024, .bpp = 32})
/* A macro, so that the function that uses it is the one that calls. */
#define CREATE(card, rows, call)                                          \
    ({                                                                    \
        struct drm_mode_create_dumb *request = REQUEST(rows);             \
        MUST(call(card, DRM_IOCTL_MODE_CREATE_DUMB, request) == 0);       \
        ALLOCATED(name_of(card, request->handle), (size_t)request->size); \
        request->handle;                                                  \
    })
#define BY_SYSCALL(...) syscall(SYS_ioctl, __VA_ARGS__)
#define BY_INSTRUCTION(card, command, argument) RAW_CALL(SYS_ioctl, card, command, argument)

static void *name_of(int descriptor, uint32_t handle)
{
    return (void *)((uintptr_t)descriptor << 32 | handle);
}

static int open_card(void)
{
    int card = open("/dev/dri/card0", O_RDWR);
    MUST(card >= 0);
    return card;
}

SITE static void destroyed(int card)
{
    for (uint32_t rows = 10; rows < 15; rows++) {
        struct drm_mode_destroy_dumb buffer = {CREATE(card, rows, ioctl)};
        releasing(name_of(card, buffer.handle));
        MUST(ioctl(card, DRM_IOCTL_MODE_DESTROY_DUMB, &buffer) == 0);
    }
}

SITE static void *closed_by_handle(__attribute__((unused)) void *index)
{
    int card = open_card();
    struct drm_gem_close buffer = {.handle = CREATE(card, 200, ioctl)};
    releasing(name_of(card, buffer.handle));
    MUST(ioctl(card, DRM_IOCTL_GEM_CLOSE, &buffer) == 0);
    return NULL;
}

SITE static void closed_with_descriptor(void)
{
    int card = open_card();
    uint32_t first = CREATE(card, 30, ioctl), second = CREATE(card, 40, ioctl);
    releasing(name_of(card, first));
    releasing(name_of(card, second));
    close(card);
}

SITE static void leaked(int card)
{
    CREATE(card, 77, ioctl);
}

SITE static void buffers(void)
{
    int card = open_card();
    leaked(card);
    destroyed(card);
    in_threads(1, closed_by_handle);
    closed_with_descriptor();
    MUST(ioctl(card, DRM_IOCTL_MODE_CREATE_DUMB, REQUEST(0)) == -1);
    note_failure(NULL);
}

SITE static void without_libc(void)
{
    int card = open_card();
    CREATE(card, 5, BY_SYSCALL);
    CREATE(card, 6, BY_INSTRUCTION);
    struct drm_gem_close buffer = {.handle = CREATE(card, 7, ioctl)};
    releasing(name_of(card, buffer.handle));
    MUST(BY_INSTRUCTION(card, DRM_IOCTL_GEM_CLOSE, &buffer) == 0);
}

static void create_unsaid(void)
{
    MUST(ioctl(open_card(), DRM_IOCTL_MODE_CREATE_DUMB, REQUEST(999)) == 0);
}

static void bystander(void)
{
    in_child(create_unsaid);
}

static void *wait_in_driver(void *absent_page)
{
    ioctl(open_card(), DRM_IOCTL_VERSION, absent_page);
    return NULL;
}

/* Allocates while more threads wait inside the driver than a kretprobe serves on a few CPUs. */
SITE static void in_a_crowd(void)
{
    void *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int faults = (int)syscall(SYS_userfaultfd, 0);
    struct uffdio_register watched = {{(uintptr_t)page, PAGE}, UFFDIO_REGISTER_MODE_MISSING, 0};
    MUST(ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) == 0);
    MUST(ioctl(faults, UFFDIO_REGISTER, &watched) == 0);
    pthread_t threads[16];
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        struct uffd_msg fault;
        MUST(pthread_create(&threads[i], NULL, wait_in_driver, page) == 0);
        MUST(read(faults, &fault, sizeof fault) == sizeof fault);
    }
    create_unsaid();
    create_unsaid();
    close(faults);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
}

static void wait_for_attach(void)
{
    pause_at("ready");
}

SITE static void from_dma_heap(void)
{
    int heap = open("/dev/dma_heap/system", O_RDONLY);
    for (size_t pages = 3; pages <= 5; pages++) {
        struct dma_heap_allocation_data request = {.len = pages * PAGE, .fd_flags = O_RDWR};
        MUST(ioctl(heap, DMA_HEAP_IOCTL_ALLOC, &request) == 0);
        void *name = ALLOCATED(name_of((int)request.fd, 0), pages * PAGE);
        if (pages == 4) {
            releasing(name);
            close((int)request.fd);
        }
    }
    close(heap);
}

SCENARIOS(SCENARIO(buffers), SCENARIO(without_libc), SCENARIO(bystander), SCENARIO(in_a_crowd),
          SCENARIO(wait_for_attach), SCENARIO(from_dma_heap))
