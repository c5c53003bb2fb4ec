/*
 * Streams a Python pickle of plain data. It uses only opcodes that the JavaScript unpickler of
 * PyTorch's viewer knows, and none that makes a reader call anything.
 */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <stdio.h>

struct pickle {
    FILE *stream;
    GHashTable *texts; /* their references */
    uint32_t remembered;
};

/* Exactly one value goes between these. */
void pickle_start(struct pickle *pickle, FILE *stream);
void pickle_finish(struct pickle *pickle);

void pickle_number(struct pickle *pickle, uint64_t number);
/* Any bytes: they are escaped as in the other formats. Equal texts are stored once. */
void pickle_text(struct pickle *pickle, const char *text);
/* Makes a tuple of the latest two values. */
void pickle_pair(struct pickle *pickle);

/* Each item is followed by pickle_append(). A list needs no end. */
void pickle_list(struct pickle *pickle);
void pickle_append(struct pickle *pickle);

/* Keys and values alternate between these. */
void pickle_dict(struct pickle *pickle);
void pickle_end_dict(struct pickle *pickle);
void pickle_number_item(struct pickle *pickle, const char *key, uint64_t number);
void pickle_text_item(struct pickle *pickle, const char *key, const char *text);

/* Returns a reference to the latest value, never 0, with which it can be written again. */
uint32_t pickle_remember(struct pickle *pickle);
void pickle_repeat(struct pickle *pickle, uint32_t reference);
