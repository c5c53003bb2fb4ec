/* The general form of a record, field by field, from one table that writer and reader share. */
#pragma once

#include "session/bytes.h"
#include "session/record.h"

enum id_space {
    ID_IMAGE,
    ID_MODULE,
    ID_FRAME,
    ID_STACK,
    ID_LEDGER,
    ID_STRING,
    ID_SPACE_COUNT
};

/* The highest id of each kind that is defined so far. */
struct defined_ids {
    uint32_t last[ID_SPACE_COUNT];
};

#define NO_IDS_DEFINED ((struct defined_ids){.last[ID_STACK] = STACK_FIRST_ID - 1})

bool fields_known(uint64_t kind);
/* Appends the fields of `record` to `body`, and adds the id that it defines to `ids`. */
void fields_encode(const struct record *record, struct defined_ids *ids, struct buffer *body);
/*
 * Fills a record of a known kind, checks it against `ids` and adds the id that it defines. Its
 * strings lie in `body`, and a symbol's locations in the array. False if it breaks a rule.
 */
bool fields_decode(struct cursor body, struct defined_ids *ids, GArray *locations,
                   struct record *record);
/* Points `record` at copies of its strings, which are added to `copies` for g_free(). */
void record_copy_texts(GPtrArray *copies, struct record *record);
