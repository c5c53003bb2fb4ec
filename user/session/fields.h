/* The general form of a record, field by field, from one table that writer and reader share. */
#pragma once

#include "session/bytes.h"
#include "session/record.h"

bool fields_known(uint64_t kind);
/* Appends the fields of `record` to `body`, and adds the id that it defines to `ids`. */
void fields_encode(const struct record *record, struct defined_ids *ids, struct buffer *body);
/*
 * Fills a record of a known kind, checks it against `ids` and adds the id that it defines. Its
 * strings lie in `body`, and a symbol's locations in the array. False if it breaks a rule.
 */
bool fields_decode(struct cursor body, struct defined_ids *ids, GArray *locations,
                   struct record *record);

typedef uint32_t id_mapper(void *state, enum id_space space, uint32_t id);

/* Replaces each id that is not 0. False if one that the record cannot do without becomes 0. */
bool fields_map_ids(struct record *record, id_mapper *map, void *state);
/* Whether a record of this kind defines an id. */
bool fields_define_id(enum record_kind kind);
/* Points `record` at copies of its strings, which are added to `copies` for g_free(). */
void record_copy_texts(GPtrArray *copies, struct record *record);
