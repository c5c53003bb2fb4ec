/* Each test program defines add_tests(); suite.c supplies main(). */
#pragma once

#include <check.h>

void add_tests(TCase *tests);
