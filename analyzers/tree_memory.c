/*
 * Processes are read one by one, and a large one only every few seconds. A fork or an exit moves
 * PSS between them, so a plain sum of the latest readings would count shared pages twice.
 */
#include "analyzers/tree_memory.h"

#include "replay/replay.h"

/* The running images that descend from one by fork alone, and so share its pages. */
struct family {
    uint32_t members, forks;
    uint64_t pss;
    uint64_t stale_pss; /* the part of `pss` that was read before the latest fork */
    uint64_t overlap;   /* the part of `stale_pss` that new children count too */
};

struct member {
    uint32_t root;       /* names its family; 0 for itself */
    uint32_t forks_seen; /* by the time of `pss` */
    bool is_counted;
    uint64_t pss, copied;
    uint64_t peak_when_read; /* of the tree */
};

struct tree_memory {
    GArray *members, *families; /* by image */
    uint64_t pss, peak_pss, copied, peak_copied;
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
    tree->pss -= family->pss - family->overlap;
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
    tree->pss += family->pss - family->overlap;
}

void tree_memory_update(struct tree_memory *tree, uint32_t image, uint64_t pss, uint64_t copied)
{
    struct family *family = family_of(tree, image);
    struct member *member = SLOT(tree->members, struct member, image);
    if (pss != member->pss)
        set_pss(tree, family, member, pss);
    family->members += !member->is_counted;
    member->is_counted = true;
    member->peak_when_read = tree->peak_pss = MAX(tree->peak_pss, tree->pss);

    /* The pages of a child that is left alone, such as a daemon, turn private without a copy. */
    if (family->forks && family->members == 1)
        copied = 0;
    tree->copied += copied - member->copied;
    member->copied = copied;
    tree->peak_copied = MAX(tree->peak_copied, tree->copied);
}

void tree_memory_end(struct tree_memory *tree, uint32_t image)
{
    struct family *family = family_of(tree, image);
    struct member *member = SLOT(tree->members, struct member, image);
    if (!member->is_counted)
        return;
    uint64_t before = tree->pss;
    set_pss(tree, family, member, 0);
    /* It left after its last reading, and later readings of the others may hold its share. */
    if (tree->peak_pss > member->peak_when_read)
        tree->peak_pss = MAX(member->peak_when_read + before, tree->peak_pss + tree->pss) - before;
    tree->copied -= member->copied;
    family->members--;
    *member = (struct member){.root = member->root};
}

uint64_t tree_memory_peak_pss(const struct tree_memory *tree)
{
    return tree->peak_pss;
}

uint64_t tree_memory_peak_copied(const struct tree_memory *tree)
{
    return tree->peak_copied;
}
