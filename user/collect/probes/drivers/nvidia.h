/* What the decoders of NVIDIA's resource manager (RM) and its unified memory driver (UVM) share. */
#pragma once

#include "collect/probes/drivers/driver.h"

#define NVIDIA_VERSION(major, minor, patch) ((major)*1000000U + (minor)*1000U + (patch))
#define NVIDIA_NEWEST_BRANCH 595 /* whose layouts were compared with its source */
#define UNKNOWN_GPU UINT32_MAX

/* Takes the version from the program's own question to the driver. */
decoder nvidia_learn_version;
/*
 * Returns 0, and counts the call as left out, if the driver is too old or has no version. A newer
 * one than is known gets a remark: RM's rows match only structs of the sizes that they know.
 */
uint32_t nvidia_version(struct device_state *state, const struct call *call);
/* Counts a call whose layout is not known in this version. */
void nvidia_leave_out(struct device_state *state, const struct call *call);

/* The program has opened the GPU that RM knows by this number. */
void nvidia_add_gpu(struct device_state *state, uint32_t instance);
/* Its name in CUDA's numbering. */
const char *nvidia_gpu_name(struct device_state *state, uint32_t instance);

/* The holder of all RM memory, by nvidia_key(). A client is not tied to one descriptor. */
struct driver_file *nvidia_memory(struct device_state *state);
/* Whether the program was seen to create or use this client of RM. */
bool nvidia_has_client(struct device_state *state, uint32_t client);

static inline uint64_t nvidia_key(uint32_t client, uint32_t handle)
{
    return (uint64_t)client << 32 | handle;
}
