#include "output/export/pickle.h"

#include "import/escape.h"

#define PROTOCOL 4

/* As Python's pickletools names them. */
enum opcode {
    OP_MARK = '(',
    OP_STOP = '.',
    OP_BININT = 'J',
    OP_BININT1 = 'K',
    OP_BINUNICODE = 'X',
    OP_EMPTY_LIST = ']',
    OP_APPEND = 'a',
    OP_BINGET = 'h',
    OP_LONG_BINGET = 'j',
    OP_SETITEMS = 'u',
    OP_EMPTY_DICT = '}',
    OP_PROTO = 0x80,
    OP_TUPLE2 = 0x86,
    OP_LONG1 = 0x8a,
    OP_MEMOIZE = 0x94,
};

static void put_bytes(struct pickle *pickle, uint64_t number, unsigned count)
{
    for (; count--; number >>= 8)
        putc_unlocked((uint8_t)number, pickle->stream);
}

static void put(struct pickle *pickle, enum opcode opcode, uint64_t operand, unsigned bytes)
{
    put_bytes(pickle, opcode, 1);
    put_bytes(pickle, operand, bytes);
}

void pickle_start(struct pickle *pickle, FILE *stream)
{
    *pickle = (struct pickle){
        stream, .texts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    put(pickle, OP_PROTO, PROTOCOL, 1);
}

void pickle_finish(struct pickle *pickle)
{
    put(pickle, OP_STOP, 0, 0);
    g_hash_table_unref(pickle->texts);
}

void pickle_number(struct pickle *pickle, uint64_t number)
{
    if (number <= UINT8_MAX) {
        put(pickle, OP_BININT1, number, 1);
    } else if (number <= INT32_MAX) {
        put(pickle, OP_BININT, number, 4);
    } else {
        /* It is signed. The viewer takes more than 8 bytes for a BigInt, which it cannot add to. */
        unsigned bytes = number > INT64_MAX ? 9 : 8;
        put(pickle, OP_LONG1, bytes, 1);
        put_bytes(pickle, number, bytes);
    }
}

void pickle_text(struct pickle *pickle, const char *text)
{
    uint32_t reference = GPOINTER_TO_UINT(g_hash_table_lookup(pickle->texts, text));
    if (reference) {
        pickle_repeat(pickle, reference);
        return;
    }
    g_autoptr(GString) safe = g_string_new(NULL);
    escape_append(safe, text, "");
    put(pickle, OP_BINUNICODE, safe->len, 4);
    fwrite(safe->str, 1, safe->len, pickle->stream);
    g_hash_table_insert(pickle->texts, g_strdup(text), GUINT_TO_POINTER(pickle_remember(pickle)));
}

void pickle_pair(struct pickle *pickle)
{
    put(pickle, OP_TUPLE2, 0, 0);
}

void pickle_list(struct pickle *pickle)
{
    put(pickle, OP_EMPTY_LIST, 0, 0);
}

void pickle_append(struct pickle *pickle)
{
    put(pickle, OP_APPEND, 0, 0);
}

void pickle_dict(struct pickle *pickle)
{
    put(pickle, OP_EMPTY_DICT, 0, 0);
    put(pickle, OP_MARK, 0, 0);
}

void pickle_end_dict(struct pickle *pickle)
{
    put(pickle, OP_SETITEMS, 0, 0);
}

void pickle_number_item(struct pickle *pickle, const char *key, uint64_t number)
{
    pickle_text(pickle, key);
    pickle_number(pickle, number);
}

void pickle_text_item(struct pickle *pickle, const char *key, const char *text)
{
    pickle_text(pickle, key);
    pickle_text(pickle, text);
}

uint32_t pickle_remember(struct pickle *pickle)
{
    put(pickle, OP_MEMOIZE, 0, 0);
    return ++pickle->remembered;
}

void pickle_repeat(struct pickle *pickle, uint32_t reference)
{
    uint32_t index = reference - 1;
    if (index <= UINT8_MAX)
        put(pickle, OP_BINGET, index, 1);
    else
        put(pickle, OP_LONG_BINGET, index, 4);
}
