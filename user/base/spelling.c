#include "base/spelling.h"

#include <string.h>

#define MAX_WORD 63

static size_t edit_distance(const char *typed, const char *word)
{
    size_t row[MAX_WORD + 1], length = strnlen(word, MAX_WORD);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *typed; typed++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (g_ascii_tolower(*typed) != word[j - 1]);
            size_t shifted = MIN(row[j], row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = MIN(replaced, shifted);
        }
    }
    return row[length];
}

const char *closest_word(const char *typed, const GPtrArray *candidates)
{
    const char *closest = NULL;
    size_t least = 3 + strlen(typed) / 8;
    for (guint i = 0; i < candidates->len; i++) {
        const char *word = candidates->pdata[i];
        size_t distance = strlen(typed) > 3 && strstr(word, typed) ? 1 : edit_distance(typed, word);
        if (distance < least) {
            least = distance;
            closest = word;
        }
    }
    return closest;
}
