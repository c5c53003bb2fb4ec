/* `memtrace top`. */
#pragma once

int top_main(char **argv);
