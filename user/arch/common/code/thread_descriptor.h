/* Where glibc keeps a thread's struct pthread, to which pthread_self() points. */
#pragma once

#include "binary/elf_file.h"

/* How far below the thread pointer it begins, if `file` is glibc; otherwise 0. */
uint16_t thread_descriptor_distance(struct elf_file *file);
