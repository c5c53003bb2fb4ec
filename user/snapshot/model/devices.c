#include "snapshot/model/devices.h"

static const char *const LIBRARIES[] = {
    /* CUDA */
    "libcuda.so",
    "libcudart",
    "libnvidia-",
    "libcupti",
    /* HIP and HSA */
    "libamdhip64",
    "libhsa-runtime",
    "libhsakmt",
    "libdrm",
    /* Level Zero */
    "libze_",
    "libigdgmm",
    /* OpenCL, and its implementations */
    "libOpenCL",
    "libpocl",
    "libigdrcl",
    "libamdocl",
    "libintelocl",
    "libRusticlOpenCL",
    /* PyTorch's pools */
    "libc10_cuda",
    "libc10_hip",
    "libc10_xpu",
    /* Ascend */
    "libascendcl",
    "libascend_hal",
    "libruntime.so",
};

bool is_device_code(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(LIBRARIES); i++)
        if (g_str_has_prefix(name, LIBRARIES[i]))
            return true;
    return false;
}

bool region_is_device(const struct region *region)
{
    if (g_str_has_prefix(region->path, "/dev/"))
        return !g_str_has_prefix(region->path, "/dev/zero") &&
               !g_str_has_prefix(region->path, "/dev/shm/") &&
               !g_str_has_prefix(region->path, "/dev/hugepages");
    return g_str_has_prefix(region->path, "/sys/") || g_str_has_prefix(region->path, "/dmabuf:");
}
