#include "analyzers/usage/allocator_mappings.h"

#include "base/address_map.h"
#include "base/units.h"
#include "replay/runtime_blocks.h"

/* How far from the system call a name counts, and how many layers an allocator has at least. */
#define NEAR_FRAMES 3
/* An allocator maps for whoever happens to find it empty. */
#define MIN_CALLERS 4
#define MIN_CHUNK (256 * KIB)
/* The kernel places no mapping this low unless it is asked to. */
#define LOWEST_KERNEL_CHOICE (UINT64_C(1) << 44)

#define NATIVE_ADVICE \
    "Its functions are inlined or stripped; use a build that keeps them, or one that uses malloc."
#define RUNTIME_ADVICE "That runtime's own heap profiler shows what it holds."

enum {
    UNKNOWN,
    GO,
    PYMALLOC
};

/* A module's name counts for the frame that makes the call alone. */
static const struct {
    struct allocator allocator;
    const char *functions, *modules;
} KNOWN[] = {
    [UNKNOWN] = {{NULL, NATIVE_ADVICE, true}, NULL, NULL},
    [GO] = {{"Go's heap", "Go's runtime/pprof shows what it holds.", false},
            "x_cgo_mmap|runtime\\.(callCgoMmap|mmap|sys(Alloc|Map))",
            NULL},
    [PYMALLOC] = {{"Python's small-object allocator",
                   "They are seen with PYTHONMALLOC=malloc, and in most builds by --engine ptrace.",
                   false},
                  "_Py(Mem_ArenaAlloc|Object_Arena(Mmap|Alloc))",
                  NULL},
    {{"jemalloc", NATIVE_ADVICE, true},
     "(\\w*_)?je_(\\w+_)?(pages|extent)_|os_pages_map",
     "libjemalloc"},
    {{"mimalloc", NATIVE_ADVICE, true},
     "(\\w*_)?mi_(unix_mmap|os_|prim_)|unix_mmap_prim",
     "libmimalloc"},
    {{"tcmalloc", NATIVE_ADVICE, true},
     "tcmalloc::|TCMalloc_|(Mmap|Sbrk|Default)SysAllocator::",
     "libtcmalloc"},
    {{NULL, NATIVE_ADVICE, true},
     "(snmalloc|scudo|partition_alloc|bmalloc)::|_rpmalloc_",
     "lib(tbbmalloc|hoard|snmalloc)"},
    {{"V8's JavaScript heap", "A heap snapshot (node --heapsnapshot-signal) shows what it holds.",
      false},
     "v8::base::(OS|PageAllocator)::",
     "libv8"},
    {{"the JVM", "'jcmd PID GC.class_histogram' shows what its heap holds.", false},
     NULL,
     "libjvm\\."},
    {{"Ruby's object heap", RUNTIME_ADVICE, false}, "heap_page_(body_)?allocate", NULL},
    {{"PHP's heap", "Run PHP with USE_ZEND_ALLOC=0.", false}, "zend_mm_", NULL},
    {{"the .NET heap", RUNTIME_ADVICE, false}, NULL, "lib(coreclr|clrgc)"},
    {{"a garbage-collected heap", RUNTIME_ADVICE, false},
     "GC_unix_|js::gc::|WTF::OSAllocator::|lj_alloc_|erts_(mmap|mseg)|caml_(plat_)?mem_|"
     "osCommitMemory|jl_gc_",
     "libgc\\."},
};

static const struct allocator PYMALLOC_UNDER_PTRACE = {
    "Python's small-object allocator", "They are seen with PYTHONMALLOC=malloc.", false};

struct site_evidence {
    bool is_shared;
    bool is_aligned; /* it trimmed a mapping to align it, or chose an aligned address */
    const struct allocator *allocator;
};

struct allocator_mappings {
    struct address_map *sites; /* those of mappings, which are few */
    GArray *latest;            /* by ledger: the serial of its latest mapping */
};

/* What is known of one instruction that calls mmap or mprotect. */
struct call_site {
    uint32_t stacks;
    bool is_aligned, backs_heap;
};

static struct site_evidence *evidence_of(const struct allocator_mappings *mappings, uint32_t site)
{
    bool added;
    struct site_evidence *evidence = address_map_insert(mappings->sites, site, &added);
    if (added)
        *evidence = (struct site_evidence){0};
    return evidence;
}

static void changed(void *state, G_GNUC_UNUSED const struct replay *replay,
                    const struct change *change)
{
    struct allocator_mappings *mappings = state;
    struct site_evidence *site = evidence_of(mappings, change->block->site);
    uint64_t *latest = SLOT(mappings->latest, uint64_t, change->ledger->id);
    site->is_shared |= change->is_shared;
    if (change->cause == CHANGE_ALLOCATED) {
        *latest = change->block->serial;
        site->is_aligned |=
            change->address < LOWEST_KERNEL_CHOICE && !(change->address % MIN_CHUNK);
    } else if (*latest == change->block->serial && change->bytes < change->block->size &&
               change->site->live.count == change->site_before.count) {
        site->is_aligned |=
            change->address % MIN_CHUNK && !((change->address + change->bytes) % MIN_CHUNK);
    }
}

struct allocator_mappings *allocator_mappings_start(struct replay *replay)
{
    struct allocator_mappings *mappings = g_new(struct allocator_mappings, 1);
    *mappings = (struct allocator_mappings){address_map_new(sizeof(struct site_evidence)),
                                            SLOTS_NEW(uint64_t)};
    replay_observe_layers(replay, (struct observer){.changed = changed, .state = mappings},
                          1U << LAYER_MAPPING);
    return mappings;
}

void allocator_mappings_free(struct allocator_mappings *mappings)
{
    address_map_free(mappings->sites);
    g_array_unref(mappings->latest);
    g_free(mappings);
}

/* One group for each row of KNOWN, so that the last group that matched is the row. */
static void *compile(void *of_modules)
{
    g_autoptr(GString) source = g_string_new(NULL);
    for (size_t i = 1; i < G_N_ELEMENTS(KNOWN); i++)
        g_string_append_printf(source, "%s(?<row%zu>%s)", i > 1 ? "|" : "", i,
                               (of_modules ? KNOWN[i].modules : KNOWN[i].functions) ?: "(?!)");
    return g_regex_new(source->str, G_REGEX_RAW | G_REGEX_ANCHORED | G_REGEX_NO_AUTO_CAPTURE, 0,
                       NULL);
}

static const struct allocator *find_name(const char *name, bool is_module)
{
    static GOnce compiled[2] = {G_ONCE_INIT, G_ONCE_INIT};
    g_autoptr(GMatchInfo) match = NULL;
    if (!name || !g_regex_match(g_once(&compiled[is_module], compile, GINT_TO_POINTER(is_module)),
                                name, 0, &match))
        return NULL;
    return &KNOWN[g_match_info_get_match_count(match) - 1].allocator;
}

static const struct frame *frame_of(const struct catalog *catalog, uint32_t stack)
{
    return catalog_frame(catalog, catalog_stack(catalog, stack)->frame);
}

/* Only within the module that makes the call: libc maps the stacks of an allocator's threads. */
static const struct allocator *find_by_names(const struct catalog *catalog, uint32_t stack)
{
    uint32_t module = frame_of(catalog, stack)->module;
    const struct allocator *found = NULL;
    for (int depth = 0; !found && depth < NEAR_FRAMES && stack >= STACK_FIRST_ID; depth++) {
        const struct frame *frame = frame_of(catalog, stack);
        for (uint32_t i = 0; !found && frame->module == module && i < frame->location_count; i++)
            found =
                find_name(catalog_location(catalog, frame->first_location + i)->function, false);
        stack = catalog_stack(catalog, stack)->caller;
    }
    return found ?: find_name(catalog_module(catalog, module)->name, true);
}

/* Those next to the call, in one module, up to NEAR_FRAMES. */
static int count_nameless_frames(const struct catalog *catalog, uint32_t stack)
{
    uint32_t module = frame_of(catalog, stack)->module;
    int count = 0;
    for (; count < NEAR_FRAMES && stack >= STACK_FIRST_ID; count++) {
        const struct frame *frame = frame_of(catalog, stack);
        if (frame->module != module || *catalog_frame_function(catalog, frame))
            break;
        stack = catalog_stack(catalog, stack)->caller;
    }
    return count;
}

static const struct allocator *find_stripped(const struct catalog *catalog, const struct site *site,
                                             const struct call_site *call)
{
    const struct catalog_module *module =
        catalog_module(catalog, frame_of(catalog, site->stack)->module);
    uint64_t size = site->allocated.bytes / MAX(site->allocated.count, 1);
    int nameless = count_nameless_frames(catalog, site->stack);
    if (!nameless || !module->name || module_is_runtime(module))
        return NULL;
    /* An arena has 256 KiB, or from Python 3.10 on 1 MiB. */
    if (g_str_has_prefix(module->name, "python") || g_str_has_prefix(module->name, "libpython"))
        if (size == 256 * KIB || size == MIB)
            return &KNOWN[PYMALLOC].allocator;
    return nameless == NEAR_FRAMES && size >= MIN_CHUNK &&
                   (call->is_aligned || call->stacks >= MIN_CALLERS)
               ? &KNOWN[UNKNOWN].allocator
               : NULL;
}

static bool is_private_mapping(const struct allocator_mappings *mappings,
                               const struct replay *replay, uint32_t id)
{
    const struct site *site = replay_site(replay, id);
    return replay_ledger(replay, site->ledger)->layer == LAYER_MAPPING &&
           site->stack >= STACK_FIRST_ID && !evidence_of(mappings, id)->is_shared;
}

void allocator_mappings_finish(struct allocator_mappings *mappings, const struct replay *replay)
{
    const struct catalog *catalog = &replay->catalog;
    g_autofree struct call_site *calls = g_new0(struct call_site, catalog->frames->len);
    g_autofree bool *is_counted = g_new0(bool, catalog->stacks->len);
    for (uint32_t id = 1; id < replay->sites->len; id++) {
        const struct site *site = replay_site(replay, id);
        if (!is_private_mapping(mappings, replay, id))
            continue;
        struct call_site *call = &calls[catalog_stack(catalog, site->stack)->frame];
        call->stacks += !is_counted[site->stack];
        is_counted[site->stack] = true;
        call->is_aligned |= evidence_of(mappings, id)->is_aligned;
        call->backs_heap |= site->flags & BLOCK_BACKS_HEAP;
    }
    for (uint32_t id = 1; id < replay->sites->len; id++) {
        const struct site *site = replay_site(replay, id);
        if (!is_private_mapping(mappings, replay, id) || site->flags & BLOCK_BACKS_HEAP)
            continue;
        const struct call_site *call = &calls[catalog_stack(catalog, site->stack)->frame];
        const struct allocator *allocator =
            find_by_names(catalog, site->stack) ?: find_stripped(catalog, site, call);
        if (allocator == &KNOWN[PYMALLOC].allocator &&
            !g_strcmp0(catalog_info(catalog, INFO_ENGINE), "ptrace"))
            allocator = &PYMALLOC_UNDER_PTRACE;
        evidence_of(mappings, id)->allocator =
            !allocator && call->backs_heap ? &KNOWN[UNKNOWN].allocator : allocator;
    }
}

const struct allocator *allocator_of_site(const struct allocator_mappings *mappings, uint32_t site)
{
    const struct site_evidence *evidence = address_map_find(mappings->sites, site);
    return evidence ? evidence->allocator : NULL;
}

const struct allocator *go_allocator(void)
{
    return &KNOWN[GO].allocator;
}
