/* `memtrace debug`. */
#pragma once

int debug_main(char **argv);
