/* `memtrace profile`: collect, then report. */
#pragma once

int profile_main(char **argv);
