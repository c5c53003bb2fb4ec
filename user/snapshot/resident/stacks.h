/* Where the stacks of threads lie, those of threads that have ended too. */
#pragma once

#include "snapshot/model/address_space.h"

/* Appends a struct address_span for each. It needs no stopped thread where libc is glibc. */
void stacks_find(struct address_space *space, GArray *spans);
