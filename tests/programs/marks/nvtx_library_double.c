/* A double of libnvToolsExt: NVIDIA's headers, with their functions exported. */
#define NVTX_EXPORT_API
#include <nvtx3/nvToolsExt.h>
