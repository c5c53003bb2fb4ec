/*
 * What a session holds: one stream of records in time order, whatever captured them.
 *
 * Things are defined before they are used. Ids of each kind count up from 1 without gaps (stacks
 * from STACK_FIRST_ID), and 0 means none. Strings are arbitrary bytes ending in NUL, never NULL.
 * Every enum here is stored: add values, never renumber.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/source_location.h"
#include "session/checkpoint_records.h"
#include "session/snapshot_records.h"

#include "abi/layer.h"

enum record_kind {
    RECORD_INFO = 1,
    RECORD_NOTE,
    RECORD_LOSS,
    RECORD_IMAGE_START,
    RECORD_IMAGE_END,
    RECORD_MODULE,
    RECORD_MODULE_MAP,
    RECORD_FRAME,
    RECORD_SYMBOL,
    RECORD_STACK,
    RECORD_LEDGER,
    RECORD_ALLOCATION,
    RECORD_RELEASE,
    RECORD_FAILURE,
    RECORD_PROCESS_MEMORY,
    RECORD_STRING,
    RECORD_END, /* the recording ended in good order; a session without it was cut short */
    RECORD_MARK,
    RECORD_LAUNCH,
    RECORD_ACCESS,
    RECORD_RESERVE,
    RECORD_OWNER,
    RECORD_CALL,
    RECORD_SNAPSHOT,
    RECORD_WATCH,
    RECORD_PAUSE,
    RECORD_MEM_ACCESS,
    RECORD_SHUTDOWN,
    RECORD_RESIDENCY,
    RECORD_HEAP_SNAPSHOT,
    RECORD_HOLDER,
    RECORD_HELD,
    RECORD_CONTENTS,
    RECORD_RESIDENT,
    RECORD_RESIDENT_BLOCKS,
    RECORD_FREE_MEMORY,
    RECORD_PIN,
    RECORD_TENSOR,
    RECORD_TENSOR_TYPE,
    RECORD_FORGET,
    RECORD_KEPT_IDS,
    RECORD_CHECKPOINT,
    RECORD_LEVEL,
    RECORD_TOTALS,
    RECORD_SITE_TOTALS,
};

/* A heap snapshot, and the kinds that are results of the latest one. */
static inline bool record_belongs_to_snapshot(enum record_kind kind)
{
    return kind >= RECORD_HEAP_SNAPSHOT && kind <= RECORD_PIN;
}

/* Keys of RECORD_INFO. Numbers are decimal text; a later value replaces an earlier one. */
#define INFO_TARGET_PATH "target.path"
#define INFO_TARGET_ARGUMENTS "target.arguments"
#define INFO_TARGET_DIRECTORY "target.directory"
#define INFO_TARGET_STATUS "target.status" /* as a shell gives it; absent unless seen */
#define INFO_ATTACHED_PID "attached.pid"   /* only after -p */
#define INFO_COMMAND "command"             /* memtrace's own command line */
#define INFO_VERSION "version"
#define INFO_HOST "host"
#define INFO_KERNEL "kernel"
#define INFO_CPU "cpu"
#define INFO_ARCHITECTURE "architecture" /* absent: x86-64 */
#define INFO_PAGE_SIZE "page.size"       /* absent: 4096 */
#define INFO_RANK "rank"
#define INFO_JOB "job"
#define INFO_START_TIME "start.time" /* nanoseconds since 1970 at session time 0 */
#define INFO_ENGINE_ASKED "engine.asked"
#define INFO_ENGINE "engine"
#define INFO_THRESHOLD "threshold"
#define INFO_SAMPLE_INTERVAL "sample.interval"   /* 0 or absent: small blocks were not sampled */
#define INFO_STEP_SAMPLE_INTERVAL "sample.steps" /* of older sessions: once a step was marked */
#define INFO_SAMPLE_BUDGET "sample.budget" /* unless 0 or absent, the interval widened from 1 */
#define INFO_LAYERS "layers"               /* names joined by commas */
#define INFO_IOCTL_ROUTE "ioctl.route"     /* "libc", or "kprobes on " and their names */
#define INFO_EVENTS "events"               /* names joined by commas */
#define INFO_DEVICES "devices"             /* the same; absent for all */
#define INFO_LEVELS "levels"               /* the same */
#define INFO_ANALYSES "analyses"           /* --analysis; or absent */
#define INFO_STEPS "steps"                 /* --steps, as typed; absent for all */
#define INFO_WATCH "watch"                 /* --watch, as typed; or absent */
#define INFO_HOST_WATCHED "watch.host"     /* present once host memory has been watched */
#define INFO_COLLECT_MODE "collect.mode"   /* "deferred", or absent */
#define INFO_STACK_DEPTH "stack.depth"     /* 0: no native frames were taken */
#define INFO_PYTHON_DEPTH "stack.python_depth"
#define INFO_ACCESSES_CUT "accesses.cut" /* --max-accesses, if access tracing ended there */
#define INFO_SESSION_CUT "session.cut"   /* --max-session-size, if events were dropped there */

struct info_record {
    const char *key, *value;
};

enum note_kind {
    NOTE_REMARK,       /* worth knowing; the figures stand */
    NOTE_GAP,          /* events may be missing, so the session is not complete */
    NOTE_NO_ALLOCATOR, /* a gap: no heap function was found in `image` */
};

struct note_record {
    uint32_t kind; /* enum note_kind */
    uint32_t image;
    const char *text; /* a whole sentence for the user */
};

/* Events dropped since the previous such record. */
struct loss_record {
    uint64_t count;
};

enum image_origin {
    IMAGE_LAUNCHED,
    IMAGE_ATTACHED,
    IMAGE_FORKED,
    IMAGE_EXECUTED,
};

/* An image is one address space: a process from its start or exec to its exit or next exec. */
struct image_start_record {
    uint32_t id, pid;
    uint32_t parent; /* the image that forked or executed this one */
    uint32_t origin; /* enum image_origin */
    const char *name, *path, *command_line;
    uint32_t place; /* its rank in a job plus 1, or 0 */
};

enum end_reason {
    IMAGE_EXITED,   /* status is the exit code */
    IMAGE_KILLED,   /* status is the signal */
    IMAGE_REPLACED, /* by exec: its blocks are discarded, neither released nor live at the end */
    IMAGE_LEFT,     /* it ran on when recording stopped */
    IMAGE_GONE,     /* it ended, and its status is not known */
};

/* Why the kernel's OOM killer ended a process. */
enum oom_cause {
    OOM_NONE,    /* nothing shows that it did */
    OOM_CGROUP,  /* its cgroup, or an ancestor, reached its limit */
    OOM_MACHINE, /* the machine ran out of memory */
    OOM_UNKNOWN, /* one of the two; the limit may be on a cgroup that memtrace cannot see */
};

struct image_end_record {
    uint32_t id;
    uint32_t end_reason; /* enum end_reason */
    uint32_t status;
    uint32_t oom_cause;       /* enum oom_cause */
    uint32_t is_oom_doubtful; /* the kill that the kernel counted may have been another's */
    uint32_t is_group_kill;   /* memory.oom.group had all processes of the cgroup killed */
    uint64_t limit;           /* with OOM_CGROUP: as in a reading, but at the kill */
};

struct module_record {
    uint32_t id;
    const char *path;     /* as the traced process saw it */
    const char *build_id; /* lower-case hex, or empty */
    uint32_t has_go;      /* 1 if Go made it */
};

/* Where an image has a module's code. A frame's raw address is its own plus `bias`. */
struct module_map_record {
    uint32_t image, module;
    uint64_t start, end, bias;
};

enum frame_kind {
    FRAME_RETURN, /* a return address: the call is the byte before it */
    FRAME_EXACT,  /* the instruction that a signal interrupted */
    FRAME_PYTHON,
};

struct frame_record {
    uint32_t id;
    uint32_t kind; /* enum frame_kind */
    uint32_t module;
    uint64_t address; /* the module's ELF address; the raw one when `module` is 0 */
};

/* Names a frame. It can come long after the frame is first used, or never. */
struct symbol_record {
    uint32_t frame;
    uint32_t count;
    const struct source_location *locations; /* innermost inlined function first */
};

/* Stacks form a tree. Its roots have no frame, and say how the walk ended. */
enum stack_root {
    STACK_NONE,     /* no stack was taken */
    STACK_WHOLE,    /* at the thread's first frame */
    STACK_BROKEN,   /* at code that could not be unwound */
    STACK_TOO_DEEP, /* at the depth limit */
    STACK_FIRST_ID,
};

/* The highest id of each kind that is defined so far. */
struct defined_ids {
    uint32_t last[ID_SPACE_COUNT];
};

#define NO_IDS_DEFINED ((struct defined_ids){.last[ID_STACK] = STACK_FIRST_ID - 1})

struct stack_record {
    uint32_t id;
    uint32_t caller; /* the stack without its innermost frame */
    uint32_t frame;
};

struct ledger_record {
    uint32_t id, image;
    uint32_t layer;     /* enum layer */
    const char *device; /* "host", "cuda:0" */
};

enum block_flag {
    /* Under the threshold and picked by sampling: it counts in estimates alone, by `weight`. */
    BLOCK_SAMPLED = 1,
    /* A mapping made inside a heap call, or by brk: it holds the heap layer's blocks. */
    BLOCK_BACKS_HEAP = 2,
    /* Unified memory: it moves between host and device, and no ioctl shows its pages. */
    BLOCK_MANAGED = 4,
};

#define ALL_BLOCK_FLAGS 7

/*
 * RECORD_ALLOCATION and RECORD_FAILURE (which has no address). An allocation never overlaps a
 * live block of its ledger, unless that block's release was lost.
 */
struct allocation_record {
    uint32_t ledger, thread, stack;
    uint32_t flags; /* enum block_flag */
    uint64_t address, size;
    uint64_t duration; /* from the call's entry to its return, in nanoseconds */
    /* The rest are 0 for most blocks. */
    uint64_t weight;        /* the bytes that a sampled block stands for */
    uint64_t handle;        /* what the runtime or driver calls it, if not the address */
    uint64_t shared_object; /* the same in every process that maps this shared memory */
    uint64_t shared_offset; /* where `address` lies in that object */
    bool is_opaque;         /* `address` is a handle. Not stored, so only a writer's tap sees it. */
};

/*
 * Releases a block that the session holds. In the mapping layer it releases `size` bytes at
 * `address`, which all lie in one live block and may split it; elsewhere `size` is 0.
 */
struct release_record {
    uint32_t ledger, thread;
    uint64_t address, size;
    uint32_t stack; /* or 0. It is not stored, so only a writer's tap sees it. */
};

/* In bytes, less memtrace's own. Taken when an image starts and ends, and every 100 ms. */
struct process_memory_record {
    uint32_t image;
    uint64_t rss, peak_rss; /* the kernel's high-water mark, which also counts before attach */
    uint64_t anonymous, file, shmem; /* the parts of rss */
    uint64_t swap;
    /* These are costly to read in a large process, and then repeat between readings. */
    uint64_t pss, private_dirty, shared;
    uint64_t static_data; /* in modules' variables and the first thread's stack; 0 until measured */
    /* Of the memory cgroup with the least room, among its own and their ancestors; or all 0. */
    uint64_t cgroup;       /* the inode number of its folder */
    uint64_t limit;        /* on memory, plus the swap that it may use */
    uint64_t limit_swap;   /* that part of the limit */
    uint64_t cgroup_used;  /* by all its processes, with swap, less what can be reclaimed */
    uint64_t tracing_used; /* memtrace's own part of that */
};

/* A name that many records refer to. */
struct string_record {
    uint32_t id;
    const char *text;
};

enum mark_kind {
    MARK_POINT,
    MARK_RANGE_START,
    MARK_RANGE_END, /* with the text of its start */
    MARK_STEP,      /* ends one step and begins the next */
};

struct mark_record {
    uint32_t kind; /* enum mark_kind */
    uint32_t image, thread, stack;
    uint32_t text;  /* a string, or 0 */
    uint64_t range; /* pairs a start with its end, within the image */
};

enum launch_kind {
    LAUNCH_KERNEL,
    LAUNCH_COPY,
    LAUNCH_FILL,
    LAUNCH_OPERATOR,
    LAUNCH_OPERATOR_END,
};

/* Work that was handed to a device, at the time of the call and not of its execution. */
struct launch_record {
    uint32_t kind; /* enum launch_kind */
    uint32_t image, thread, stack;
    uint32_t name, device; /* strings; a copy or fill is named by its function */
    uint64_t bytes;        /* of a copy or fill */
};

enum access_flag {
    /* With neither of these two, the direction is not known. */
    ACCESS_READ = 1,
    ACCESS_WRITE = 2,
    /* A word among a kernel's arguments lay in the block, and was taken for a pointer. */
    ACCESS_INFERRED = 4,
};

#define ALL_ACCESS_FLAGS 7

/* The thread's latest launch touches a live block. There is one for each layer that holds it. */
struct access_record {
    uint32_t ledger, thread;
    uint32_t flags;         /* enum access_flag */
    uint64_t address;       /* of the block */
    uint64_t offset, bytes; /* 0 bytes: not known */
};

/* The bytes that a pool has taken for itself, in use or not, from now on. */
struct reserve_record {
    uint32_t ledger;
    uint64_t bytes;
};

/* The labels that the Python package gives. All others are the user's. */
#define OWNER_WEIGHT "weight"
#define OWNER_GRADIENT "gradient"
#define OWNER_OPTIMIZER_STATE "optimizer_state"
#define OWNER_BUFFER "module_buffer"
#define OWNER_ACTIVATION "activation"

/* Labels a live block. */
struct owner_record {
    uint32_t ledger, owner; /* the latter is a string */
    uint64_t address;
};

enum tensor_role {
    TENSOR_NO_ROLE,
    TENSOR_WEIGHT,
    TENSOR_GRADIENT,
    TENSOR_OPTIMIZER_STATE,
    TENSOR_BUFFER,
    TENSOR_ACTIVATION,
};

#define TENSOR_ROLES (TENSOR_ACTIVATION + 1)

/* What a live block is to PyTorch. It holds from the block's allocation, and replaces any other. */
struct tensor_record {
    uint32_t ledger;
    uint32_t role;          /* enum tensor_role */
    uint32_t operator_name; /* a string: the one that allocated it; or 0 */
    uint32_t module_path;   /* a string, such as "[GPT].blocks.2.up"; or 0 */
    uint64_t address;
};

/* The same for the dtype and shape of the largest tensor in the block. */
struct tensor_type_record {
    uint32_t ledger;
    uint32_t type; /* a string, such as "float32[8,32,512]" */
    uint64_t address;
};

/* A call of a Python function, at the time of its return. */
struct call_record {
    uint32_t image, thread;
    uint32_t function, file; /* strings */
    uint32_t line;           /* where the function begins */
    uint64_t duration;       /* in nanoseconds; it may have begun before the session */
};

/* The program asks what its ledgers hold at this moment. */
struct snapshot_record {
    uint32_t image, thread, stack;
    uint32_t name; /* a string, or 0 */
};

enum watch_kind {
    WATCH_BEGUN,          /* on the operator's output, or with none at the program's request */
    WATCH_CHANGED_BY,     /* while the operator ran */
    WATCH_CHANGED_BEFORE, /* since the operator before it */
};

/* The contents of watched memory: at first, and after each change. */
struct watch_record {
    uint32_t kind; /* enum watch_kind */
    uint32_t image, thread, stack;
    uint32_t name, operator_name; /* strings, or 0 */
    uint64_t address, bytes, checksum;
};

/* A pause leaves out an image's allocations, failures, launches, accesses and calls. */
struct pause_record {
    uint32_t image;
    uint32_t is_paused; /* an image starts with 0 */
};

/* The program's interpreter begins to shut down: its ledgers stay as they are now. */
struct shutdown_record {
    uint32_t image;
};

#define MIN_MEASURED_BLOCK (UINT64_C(128) << 10)

/* `flags` are enum block_flag. */
static inline bool is_measured_for_residency(enum layer layer, uint32_t flags, uint64_t size)
{
    return layer == LAYER_MAPPING ||
           (size >= MIN_MEASURED_BLOCK && layer == LAYER_HEAP && !(flags & BLOCK_SAMPLED));
}

/* How much of a live block or mapping has been touched: when first measured, and as it changes. */
struct residency_record {
    uint32_t ledger;
    uint64_t address, size;
    uint64_t resident; /* in memory or in swap */
};

enum memory_space {
    SPACE_HOST,
    SPACE_GLOBAL,
    SPACE_SHARED,
    SPACE_LOCAL,
};

/* A place in a CUDA block or grid, whose y and z have 16 bits. */
#define MEM_ACCESS_INDEX(x, y, z) ((uint64_t)(x) | (uint64_t)(y) << 32 | (uint64_t)(z) << 48)

/* One load or store, or both by one instruction. Its stack may be that instruction's frame alone.
 */
struct mem_access_record {
    uint32_t image, thread, stack;
    uint32_t flags;           /* ACCESS_READ and ACCESS_WRITE */
    uint32_t ledger;          /* of `block`; both are 0 where it lies in none */
    uint32_t launch;          /* a string: the kernel that made it; or 0 */
    uint32_t space;           /* enum memory_space */
    uint32_t watch;           /* a string: the watch that saw it; 0 for --trace access */
    uint64_t block;           /* as the ledger knows it, which may be by a handle */
    uint64_t address, offset; /* the latter counts from the start of the block or watch */
    uint64_t bytes;           /* 0: the instruction was not decoded */
    uint64_t thread_index, block_index;
    uint64_t old_value, new_value; /* of the first 8 bytes at most */
    uint32_t has_values;
};

struct record {
    enum record_kind kind;
    uint64_t time; /* nanoseconds from the start, never decreasing; stored to 1 microsecond */
    union {
        struct info_record info;
        struct note_record note;
        struct loss_record loss;
        struct image_start_record image_start;
        struct image_end_record image_end;
        struct module_record module;
        struct module_map_record module_map;
        struct frame_record frame;
        struct symbol_record symbol;
        struct stack_record stack;
        struct ledger_record ledger;
        struct allocation_record allocation;
        struct release_record release;
        struct process_memory_record process_memory;
        struct string_record string;
        struct mark_record mark;
        struct launch_record launch;
        struct access_record access;
        struct reserve_record reserve;
        struct owner_record owner;
        struct tensor_record tensor;
        struct tensor_type_record tensor_type;
        struct call_record call;
        struct snapshot_record snapshot;
        struct watch_record watch;
        struct pause_record pause;
        struct mem_access_record mem_access;
        struct shutdown_record shutdown;
        struct residency_record residency;
        struct heap_snapshot_record heap_snapshot;
        struct holder_record holder;
        struct held_record held;
        struct contents_record contents;
        struct resident_record resident;
        struct resident_blocks_record resident_blocks;
        struct free_memory_record free_memory;
        struct pin_record pin;
        struct id_range_record forget, kept_ids;
        struct checkpoint_record checkpoint;
        struct level_record level;
        struct totals_record totals;
        struct site_totals_record site_totals;
    };
};
