/*
 * Processes are read one by one, and a large one only every few seconds. A fork or an exit moves
 * PSS between them, so a plain sum of the latest readings would count shared pages twice.
 * There are two lower bounds instead, and the higher peak counts:
 *
 * - The sum of PSS, less what may have moved. It is exact once all have been read again.
 * - Each parent as if it had no children, plus what they have added or copied. It follows
 *   short-lived workers, as it takes anonymous memory from the frequent readings of RSS.
 */
#include "analyzers/usage/tree_memory.h"

#include "replay/replay.h"

/* The running images that descend from one by fork alone, and so share its pages. */
struct family {
    uint32_t members, forks;
    uint64_t pss;
    uint64_t stale_pss; /* the part of `pss` that was read before the latest fork */
    uint64_t overlap;   /* the part of `stale_pss` that new children count too */
};

struct sum {
    uint64_t bytes, peak;
};

struct member {
    uint32_t root;       /* names its family; 0 for itself */
    uint32_t forks_seen; /* by the time of `pss` */
    bool is_counted;
    uint64_t pss, own, copied;
    uint64_t base_pss, base_anonymous; /* a child's at its start; a root's when last alone */
    uint64_t pss_peak_when_read, own_peak_when_read;
};

struct tree_memory {
    GArray *members, *families; /* by image */
    struct sum pss, own, copied;
};

struct tree_memory *tree_memory_new(void)
{
    struct tree_memory *tree = g_new0(struct tree_memory, 1);
    tree->members = SLOTS_NEW(struct member);
    tree->families = SLOTS_NEW(struct family);
    return tree;
}

void tree_memory_free(struct tree_memory *tree)
{
    g_array_unref(tree->members);
    g_array_unref(tree->families);
    g_free(tree);
}

static uint32_t root_of(struct tree_memory *tree, uint32_t image)
{
    return SLOT(tree->members, struct member, image)->root ?: image;
}

static struct family *family_of(struct tree_memory *tree, uint32_t image)
{
    uint32_t root = root_of(tree, image);
    return SLOT(tree->families, struct family, root);
}

void tree_memory_start(struct tree_memory *tree, const struct image_start_record *image)
{
    uint32_t root = image->origin == IMAGE_FORKED ? root_of(tree, image->parent) : 0;
    SLOT(tree->members, struct member, image->id)->root = root;
}

static void set_pss(struct tree_memory *tree, struct family *family, struct member *member,
                    uint64_t pss)
{
    tree->pss.bytes -= family->pss - family->overlap;
    if (!member->is_counted && member->root) {
        /* A fork takes no memory: the child's share comes out of the others'. */
        family->forks++;
        family->stale_pss = family->pss;
        family->overlap += pss;
    } else if (member->forks_seen != family->forks) {
        family->stale_pss -= member->pss;
    }
    if (pss < member->pss)
        family->overlap -= MIN(family->overlap, member->pss - pss);
    family->overlap = MIN(family->overlap, family->stale_pss);
    family->pss += pss - member->pss;
    member->pss = pss;
    member->forks_seen = family->forks;
    tree->pss.bytes += family->pss - family->overlap;
}

static void set_part(struct sum *sum, uint64_t *part, uint64_t bytes)
{
    sum->bytes += bytes - *part;
    sum->peak = MAX(sum->peak, sum->bytes);
    *part = bytes;
}

static uint64_t own_bytes(const struct member *member, const struct process_memory_record *memory)
{
    uint64_t bytes = member->base_pss + memory->anonymous;
    bytes -= MIN(bytes, member->base_anonymous);
    /* Other programs may since have taken their share of a root's files. */
    return member->root ? bytes + member->copied : MIN(bytes, memory->anonymous + memory->pss);
}

void tree_memory_update(struct tree_memory *tree, const struct process_memory_record *memory,
                        uint64_t copied)
{
    struct family *family = family_of(tree, memory->image);
    struct member *member = SLOT(tree->members, struct member, memory->image);
    bool is_fresh = memory->pss != member->pss;
    family->members += !member->is_counted;
    if (!member->is_counted || (!member->root && family->members == 1 && is_fresh)) {
        member->base_pss = member->root ? 0 : memory->pss;
        member->base_anonymous = memory->anonymous;
    }
    if (is_fresh)
        set_pss(tree, family, member, memory->pss);
    member->is_counted = true;
    member->pss_peak_when_read = tree->pss.peak = MAX(tree->pss.peak, tree->pss.bytes);

    /* The pages of a child that is left alone, such as a daemon, turn private without a copy. */
    set_part(&tree->copied, &member->copied, member->root && family->members == 1 ? 0 : copied);
    set_part(&tree->own, &member->own, own_bytes(member, memory));
    member->own_peak_when_read = tree->own.peak;
}

/* A process leaves after its last reading, so later readings of the others may hold its bytes. */
static void revise_peak(struct sum *sum, uint64_t peak_when_read, uint64_t bytes)
{
    if (sum->peak > peak_when_read)
        sum->peak -= MIN(bytes, sum->peak - peak_when_read);
}

void tree_memory_end(struct tree_memory *tree, uint32_t image)
{
    struct family *family = family_of(tree, image);
    struct member *member = SLOT(tree->members, struct member, image);
    if (!member->is_counted)
        return;
    uint64_t before = tree->pss.bytes;
    set_pss(tree, family, member, 0);
    revise_peak(&tree->pss, member->pss_peak_when_read, before - MIN(before, tree->pss.bytes));
    if (!member->root)
        revise_peak(&tree->own, member->own_peak_when_read, member->own);
    set_part(&tree->own, &member->own, 0);
    set_part(&tree->copied, &member->copied, 0);
    family->members--;
    *member = (struct member){.root = member->root};
}

uint64_t tree_memory_peak_pss(const struct tree_memory *tree)
{
    return MAX(tree->pss.peak, tree->own.peak);
}

uint64_t tree_memory_peak_copied(const struct tree_memory *tree)
{
    return tree->copied.peak;
}
