/* A double of libascend_hal. Its declarations are our own. */
#include "../device_double.h"
#include "ascend.h"

// clang-format off
DOES(take_from(0x500000000000, out, size), halMemAlloc, void **out, uint64_t size, uint64_t flags)
DOES(take_from(0x500000000000, handle, size), halMemCreate, void **handle, size_t size, const struct hal_place *place, uint64_t flags)
DOES_NOTHING(halMemFree, void *block)
DOES_NOTHING(halMemRelease, void *handle)
DOES_NOTHING(halMemMap, void *address, size_t size, size_t offset, void *handle, uint64_t flags)
DOES_NOTHING(halMemUnmap, void *address)
// clang-format on
