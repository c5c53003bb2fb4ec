/* Guesses what a mistyped word was meant to be. */
#pragma once

#include <glib.h>

/* The candidate that `typed` is most likely a typo for, or NULL. */
const char *closest_word(const char *typed, const GPtrArray *candidates);
