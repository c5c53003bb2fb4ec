/* Whole numbers as spreadsheets and data frames write them back. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct cell_number {
    uint64_t value;
    uint64_t grain; /* what its last digit stands for: above 1, digits have been lost */
};

/* 1234, 0x4d2, 1234.0, 1,234, 1.234, 1 234 or 1.2E+03. False for all else. */
bool cell_number_parse(const char *text, struct cell_number *number);
