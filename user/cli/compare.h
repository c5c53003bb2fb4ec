/* memtrace compare */
#pragma once

int compare_main(char **argv);
