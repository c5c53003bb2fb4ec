/* MEMORY ACCESSES: single loads and stores, summed by kernel, line and block. */
#include <string.h>

#include "analyzers/core/analyzer.h"
#include "session/layers.h"

static const char *const SPACE_NAMES[] = {"host", "global", "shared", "local"};

struct key {
    uint64_t block, size;
    uint32_t image, ledger, site, launch, space;
    uint32_t stack; /* once the rows are merged, the first that prints the same line */
};

struct row {
    struct key key;
    struct amount reads, writes;
    uint64_t undecoded;
};

static guint hash(const void *pointer)
{
    const struct key *key = pointer;
    return (g_int64_hash(&key->block) * 31 + key->stack) * 31 + key->launch;
}

static gboolean equal(const void *left, const void *right)
{
    return !memcmp(left, right, sizeof(struct key));
}

static void *start(struct analysis *analysis)
{
    return ANALYSIS_KEEP(analysis, g_hash_table_new_full(hash, equal, g_free, NULL),
                         g_hash_table_unref);
}

static void add_figures(struct row *sum, const struct row *part)
{
    amount_add(&sum->reads, part->reads);
    amount_add(&sum->writes, part->writes);
    sum->undecoded += part->undecoded;
}

static void add_row(GHashTable *rows, const struct row *part)
{
    struct row *row = g_hash_table_lookup(rows, part);
    if (row)
        add_figures(row, part);
    else
        g_hash_table_add(rows, g_memdup2(part, sizeof *part));
}

static void count(void *rows, const struct replay *replay, const struct record *record)
{
    const struct mem_access_record *access = &record->mem_access;
    if (record->kind != RECORD_MEM_ACCESS || access->watch)
        return;
    const struct block *block = replay_touched_block(replay, access);
    struct amount one = {1, access->bytes}, none = {0};
    add_row(rows,
            &(struct row){{access->block, block ? block->size : 0, access->image, access->ledger,
                           block ? block->site : 0, access->launch, access->space, access->stack},
                          access->flags & ACCESS_READ ? one : none,
                          access->flags & ACCESS_WRITE ? one : none,
                          !access->bytes});
}

/* Each instruction has a stack of its own, and a line has many. */
static GHashTable *merge_by_line(GHashTable *rows, struct call_stacks *stacks)
{
    GHashTable *merged = g_hash_table_new_full(hash, equal, g_free, NULL);
    g_autoptr(GHashTable) lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, rows);
    for (void *each; g_hash_table_iter_next(&iterator, &each, NULL);) {
        struct row row = *(const struct row *)each;
        OWNED_STACK printed;
        call_stacks_print_in(stacks, LAYER_HEAP, row.key.stack, &printed);
        char *line = g_strconcat(printed.function, "\n", printed.source, NULL);
        row.key.stack = GPOINTER_TO_UINT(g_hash_table_lookup(lines, line)) ?: row.key.stack;
        g_hash_table_insert(lines, line, GUINT_TO_POINTER(row.key.stack));
        add_row(merged, &row);
    }
    return merged;
}

static int compare(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return COMPARE(a->key.image, b->key.image) ?:
           COMPARE(a->key.launch, b->key.launch) ?:
           COMPARE(b->reads.bytes + b->writes.bytes, a->reads.bytes + a->writes.bytes) ?:
           COMPARE(a->key.block, b->key.block) ?: memcmp(&a->key, &b->key, sizeof a->key);
}

static void put_block(struct analysis *analysis, struct table *table, const struct key *key)
{
    const struct ledger *ledger = replay_ledger(analysis->replay, key->ledger);
    OWNED_STACK printed = {0};
    if (key->site)
        call_stacks_print(analysis->stacks, key->site, &printed);
    table_put_texts(table, ledger ? layer_name(ledger->layer) : NOT_APPLICABLE,
                    ledger ? ledger->device : NOT_APPLICABLE, SPACE_NAMES[key->space]);
    table_put_hex(table, ledger, key->block);
    table_put_if_known(table, key->site, key->size);
    table_put_texts(table, printed.function, printed.source);
}

static void put_row(struct analysis *analysis, struct table *table, const struct row *row)
{
    const struct catalog *catalog = &analysis->replay->catalog;
    OWNED_STACK printed;
    call_stacks_print_in(analysis->stacks, LAYER_HEAP, row->key.stack, &printed);
    table_put_texts(table, catalog_text(catalog, row->key.launch), printed.function,
                    printed.source);
    table_put_number(table, catalog_image(catalog, row->key.image)->pid);
    put_block(analysis, table, &row->key);
    table_put_numbers(table, row->reads.count, row->reads.bytes, row->writes.count,
                      row->writes.bytes, row->undecoded);
}

static void finish(void *state, struct analysis *analysis)
{
    g_autoptr(GList) rows = g_hash_table_get_keys(state);
    if (!rows)
        return;
    struct row all = {0};
    for (const GList *link = rows; link; link = link->next)
        add_figures(&all, link->data);
    g_autofree char *undecoded =
        all.undecoded ? g_strdup_printf(" Of these, %s were not decoded and add no bytes.",
                                        COUNT_TEXT(all.undecoded))
                      : NULL;
    bool is_cut = catalog_info(&analysis->replay->catalog, INFO_ACCESSES_CUT);
    analysis_add_remark(analysis, "Accesses: %s loads of %s and %s stores of %s%s.%s",
                        COUNT_TEXT(all.reads.count), SIZE_TEXT(all.reads.bytes),
                        COUNT_TEXT(all.writes.count), SIZE_TEXT(all.writes.bytes),
                        is_cut ? ", until --max-accesses cut the trace" : "", undecoded ?: "");
}

static void tabulate(void *state, struct analysis *analysis)
{
    if (!g_hash_table_size(state))
        return;
    struct table *table =
        tables_add(analysis->tables, "MEMORY ACCESSES", "KERNEL", "FUNCTION", "SOURCE", "PID",
                   "LAYER", "DEVICE", "SPACE", "BLOCK", "BLOCK BYTES", "ALLOCATED BY",
                   "ALLOCATED AT", "READS", "READ BYTES", "WRITES", "WRITTEN BYTES", "UNDECODED");
    g_autoptr(GHashTable) merged = merge_by_line(state, analysis->stacks);
    g_autoptr(GList) rows = g_list_sort(g_hash_table_get_keys(merged), compare);
    struct cutoff cutoff = {.limit = analysis->options->cutoff};
    for (const GList *link = rows; link; link = link->next) {
        const struct row *row = link->data;
        if (cutoff_admits(&cutoff, row->key.image, row->key.launch))
            put_row(analysis, table, row);
    }
}

const struct analyzer memory_accesses_analyzer = {
    .name = "access", .start = start, .record = count, .finish = finish, .tabulate = tabulate};
