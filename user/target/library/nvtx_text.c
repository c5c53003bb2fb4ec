#include "target/library/nvtx_text.h"

#include <stdbool.h>
#include <string.h>

#define ENTRY_BITS 14
#define ENTRIES (1 << ENTRY_BITS)
#define MAX_SEARCH 64

static struct entry {
    uint64_t handle;
    const char *text;
} entries[ENTRIES];
static char letters[1 << 20];
static size_t letters_used;

/* By hand, as libc's conversions follow the program's locale. */
const char *narrowed(const wchar_t *wide, struct text_buffer *buffer)
{
    static const uint8_t LEADS[] = {0, 0xc0, 0xe0, 0xf0};
    if (!wide)
        return NULL;
    char *at = buffer->letters;
    for (; *wide; wide++) {
        uint32_t code = (uint32_t)*wide > 0x10ffff ? 0xfffd : *wide;
        int further = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        if (at + further >= buffer->letters + MAX_ANNOUNCED_TEXT)
            break;
        *at++ = (char)(LEADS[further] | code >> 6 * further);
        while (further--)
            *at++ = (char)(0x80 | (code >> 6 * further & 0x3f));
    }
    *at = '\0';
    return buffer->letters;
}

static struct entry *find_entry(uint64_t handle, bool may_add)
{
    size_t first = handle * 0x9e3779b97f4a7c15 >> (64 - ENTRY_BITS);
    for (size_t i = 0; handle && i < MAX_SEARCH; i++) {
        struct entry *entry = &entries[(first + i) % ENTRIES];
        uint64_t found = 0;
        if (__atomic_compare_exchange_n(&entry->handle, &found, may_add ? handle : 0, false,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED))
            return may_add ? entry : NULL;
        if (found == handle)
            return entry;
    }
    return NULL;
}

const char *remembered_text(uint64_t handle)
{
    const struct entry *entry = find_entry(handle, false);
    return (entry ? __atomic_load_n(&entry->text, __ATOMIC_ACQUIRE) : NULL) ?: UNKNOWN_TEXT;
}

void remember_text(uint64_t handle, const char *text)
{
    struct entry *entry = text ? find_entry(handle, true) : NULL;
    if (!entry || __atomic_load_n(&entry->text, __ATOMIC_ACQUIRE))
        return;
    size_t length = strnlen(text, MAX_ANNOUNCED_TEXT);
    size_t at = __atomic_fetch_add(&letters_used, length + 1, __ATOMIC_RELAXED);
    if (at + length < sizeof letters)
        __atomic_store_n(&entry->text, memcpy(letters + at, text, length), __ATOMIC_RELEASE);
}
