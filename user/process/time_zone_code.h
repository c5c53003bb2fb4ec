/*
 * glibc's localtime and gmtime end in a jump to __tz_convert, which loads the time zone. Without
 * debug symbols no frame of that stack has a name, so the built-in suppressions would miss it.
 */
#pragma once

#include "abi/control.h"
#include "binary/elf_file.h"

#define TIME_ZONE_FUNCTION "__tz_convert"

/* Where that is in the file; empty unless the file is glibc. For any thread. */
struct address_span time_zone_code_find(const struct elf_file *file);
