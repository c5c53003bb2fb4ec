/*
 * Holds memory in each kind of C type and variable, and waits. Each path leads to about 256 KiB.
 * It is compiled three times: as the program, with OTHER_UNIT, and with LIBRARY.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define COUNT 64
#define BYTES 4096
#define KEEP __attribute__((noinline))

struct opaque *opaque_new(void);
void library_fill(void);

#if defined(LIBRARY)

static void *volatile library_cache;
static __thread void *volatile library_scratch;

void library_fill(void)
{
    library_cache = calloc(COUNT, BYTES);
    library_scratch = calloc(COUNT, BYTES);
}

#elif defined(OTHER_UNIT)

struct opaque {
    long id;
    char *hidden;
};

struct opaque *opaque_new(void)
{
    struct opaque *opaque = calloc(1, sizeof *opaque);
    opaque->hidden = calloc(COUNT, BYTES);
    return opaque;
}

#else

typedef struct {
    int fd;
    char *buffer;
} conn_t;

struct item {
    struct item *next;
    char *payload;
};

struct table {
    size_t count;
    char *cells[];
};

struct config {
    long flags[16];
    struct table *tables;
    conn_t **conns;
    conn_t *pool;
    struct item *items;
    struct opaque *opaque;
    union {
        long number;
        char *text;
    } one;
    union {
        conn_t *conn;
        struct item *item;
    } either;
} config = {.flags = {1, 2, 3}};

char *slots[COUNT];
__thread char *scratch;

static KEEP void remember(void)
{
    static char *volatile memo;
    if (!memo)
        memo = calloc(COUNT, BYTES);
}

static KEEP void fill(void)
{
    config.tables = calloc(1, sizeof(struct table) + COUNT * sizeof(char *));
    config.conns = calloc(COUNT, sizeof(conn_t *));
    config.pool = calloc(COUNT, sizeof(conn_t));
    config.opaque = opaque_new();
    config.one.text = calloc(COUNT, BYTES);
    config.either.item = calloc(1, sizeof(struct item));
    config.either.item->payload = calloc(COUNT, BYTES);
    scratch = calloc(COUNT, BYTES);
    for (int i = 0; i < COUNT; i++) {
        slots[i] = calloc(1, BYTES);
        config.tables->cells[i] = calloc(1, BYTES);
        config.pool[i].buffer = calloc(1, BYTES);
        config.conns[i] = calloc(1, sizeof(conn_t));
        config.conns[i]->buffer = calloc(1, BYTES);
        struct item *item = malloc(sizeof *item);
        *item = (struct item){config.items, calloc(1, BYTES)};
        config.items = item;
    }
}

static KEEP conn_t *accept_one(void)
{
    conn_t *conn = calloc(1, sizeof *conn);
    conn->buffer = calloc(COUNT, BYTES);
    __asm__ volatile("" : "+r"(conn) : : "memory");
    return conn;
}

int main(void)
{
    fill();
    remember();
    library_fill();
    conn_t *current = accept_one();
    puts("ready");
    fflush(stdout);
    pause();
    return current->fd;
}

#endif
