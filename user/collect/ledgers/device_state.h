/*
 * One image's pool, device and driver layers, its launches and its marks: what the effects of probe
 * rows write to. On the recording thread. Every value that comes from a call is untrusted.
 *
 * Devices are named "host", "cuda:0", "drm:card0". What --layers, --device, --events or a pause
 * leave out is dropped here, so no effect needs to ask.
 */
#pragma once

#include "collect/ledgers/call.h"
#include "collect/ledgers/pause.h"
#include "collect/ledgers/tensor_labels.h"
#include "collect/options/options.h"
#include "session/layers.h"

struct device_state *device_state_new(struct record_sink *sink, struct pause_state *state,
                                      uint32_t image, pid_t pid,
                                      const struct collect_options *options);
/* Runs the row's effect; a plain allocation or release needs none. */
void device_state_enter(struct device_state *state, const struct call *call);
/* At the image's end: writes the tallies. */
void device_state_close(struct device_state *state);
void device_state_free(struct device_state *state);
/* Appends a struct recorded_block for each live block of a pool or device that has an address. */
void device_state_list(const struct device_state *state, GArray *blocks);
/* For sweeper.h. */
void device_state_keep_ids(const struct device_state *state);

uint32_t device_state_image(const struct device_state *state);
pid_t device_state_pid(const struct device_state *state);
/* When the call that is being entered was stamped, in the unit of its duration. */
uint64_t device_state_time(const struct device_state *state);
/* Whether the process was running before recording began. */
bool device_state_began_late(const struct device_state *state);
/* "cuda" and 0 give "cuda:0". The result lasts as long as the device state. */
const char *device_state_device(struct device_state *state, const char *family, uint32_t ordinal);
/* The runtime's name for a device of PyTorch, whose build for ROCm calls "hip:0" "cuda:0". */
const char *device_state_torch_device(struct device_state *state, const struct call *call,
                                      const char *device);

/* What a family of effects keeps for each image. `size` bytes start zeroed. */
struct state_class {
    size_t size;
    void (*start)(void *state);
    void (*clear)(void *state);
};

void *device_state_state(struct device_state *state, const struct state_class *class);

struct held_block {
    enum layer layer;
    const char *device;
    uint64_t address; /* or any number that no other live block of the layer has */
    uint64_t size;
    uint64_t handle; /* what the runtime or driver calls it, if that is not `address` */
    uint64_t group;  /* a context, descriptor or pool whose end releases it; or 0 */
    uint32_t flags;  /* enum block_flag */
    bool is_opaque;  /* `address` is a handle, and nothing points into the block */
    uint32_t further_references;
    /* The device state fills these in. It has no ledger if it came during a pause. */
    uint32_t ledger, owner, stack;
    struct tensor_label tensor;
};

/* Records `block` with the call's stack and duration; or its failure, if the call failed. */
void device_state_allocate(struct device_state *state, const struct call *call,
                           const struct held_block *block);
/* For a failure that shows in an out parameter and not in the call's result. */
void device_state_fail(struct device_state *state, const struct call *call,
                       const struct held_block *block);
/* The live block at exactly `address`, or the one that holds it; or NULL. */
struct held_block *device_state_find(struct device_state *state, enum layer layer,
                                     uint64_t address);
struct held_block *device_state_find_holder(struct device_state *state, enum layer layer,
                                            uint64_t address);
/* Drops a reference, and the block with its last. An unknown address is ignored. */
void device_state_release(struct device_state *state, const struct call *call, enum layer layer,
                          uint64_t address);
/* Whatever their references. */
void device_state_release_group(struct device_state *state, const struct call *call,
                                enum layer layer, uint64_t group);
/* A runtime destroys its contexts during exit(). What they hold then was left, not released. */
probe_effect device_state_begin_exit;
/* The bytes that the pool on a device has taken for itself. Only changes are recorded. */
void device_state_reserve(struct device_state *state, const char *device, uint64_t bytes);
/* Labels the blocks that hold `address`, in the pool layer or else the device layer. */
void device_state_label(struct device_state *state, uint64_t address, const char *owner);
/* Labels the pool and device blocks that `thread` allocates from now on; NULL ends that. */
void device_state_label_from_now(struct device_state *state, uint32_t thread, const char *owner);
/* The same two for tensors. Until the next scope or NULL, its texts must last. A claim with no role
 * is a result of the scope's operator. */
void device_state_tensor(struct device_state *state, uint32_t thread, struct tensor_claim claim);
void device_state_tensor_scope(struct device_state *state, uint32_t thread,
                               const struct tensor_claim *scope);

/* Begins a launch, which the accesses that follow belong to. `name` may be NULL. */
void device_state_launch(struct device_state *state, const struct call *call, enum launch_kind kind,
                         const char *name, const char *device, uint64_t bytes);
/* `flags` is of enum access_flag. A repeated inferred access in one launch counts once. */
void device_state_mem_access_block(struct device_state *state, const struct call *call,
                                   const struct held_block *block, uint64_t offset, uint64_t bytes,
                                   uint32_t flags);
/* Touches the pool block and the device block that `address` points into, where there are any. */
void device_state_mem_access(struct device_state *state, const struct call *call, uint64_t address,
                             uint64_t bytes, uint32_t flags);

void device_state_mark(struct device_state *state, const struct call *call, enum mark_kind kind,
                       const char *text, uint64_t range);
/* Fills in the rest of `watch`. The texts may be NULL. */
void device_state_watch(struct device_state *state, const struct call *call,
                        struct watch_record watch, const char *name, const char *operator_name);
void device_state_snapshot(struct device_state *state, const struct call *call, const char *name);
/* The return from a Python function. */
void device_state_call(struct device_state *state, const struct call *call, const char *function,
                       const char *file, uint32_t line, uint64_t duration);
/* The program starts or stops the recording. */
void device_state_switch(struct device_state *state, bool is_started);

/* Counts what was not understood. Each distinct text becomes a note, with its count. */
G_GNUC_PRINTF(3, 4)
void device_state_tally(struct device_state *state, enum note_kind kind, const char *format, ...);
