/* Small functions that the recorder needs, and that differ between processors. */
#include <stddef.h>

#include "recorder/this_thread.h"

typedef uint64_t quick_leave(uint64_t, const struct recorder_site *, const uint64_t *);

uint64_t end_short_way(uint64_t result, const struct recorder_site *site, const uint64_t *frame,
                       quick_leave *leave);
void *memcpy(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);

/* The call needs a record after all if it has failed, or if a nested call has opened one for it. */
uint64_t end_short_way(uint64_t result, const struct recorder_site *site, const uint64_t *frame,
                       quick_leave *leave)
{
    slot_pointer slot = this_thread();
    if (!result || slot->recorder_id != site->recorder_id || !slot->quick_sp)
        return leave(result, site, frame);
    slot->quick_sp = 0;
    slot->quick_limit = slot->idle_limit;
    return result;
}

/* The compiler may call these for any structure. Without volatile, each would call itself. */
typedef volatile uint64_t __attribute__((may_alias, aligned(1))) any_word;

void *memcpy(void *to, const void *from, size_t size)
{
    size_t done = 0;
    for (; done + sizeof(any_word) <= size; done += sizeof(any_word))
        *(any_word *)((char *)to + done) = *(const any_word *)((const char *)from + done);
    for (; done < size; done++)
        ((volatile char *)to)[done] = ((const char *)from)[done];
    return to;
}

void *memset(void *to, int byte, size_t size)
{
    size_t done = 0;
    for (; done + sizeof(any_word) <= size; done += sizeof(any_word))
        *(any_word *)((char *)to + done) = (uint8_t)byte * (UINT64_MAX / UINT8_MAX);
    for (; done < size; done++)
        ((volatile char *)to)[done] = (char)byte;
    return to;
}
