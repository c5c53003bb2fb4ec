/* `memtrace export`. */
#pragma once

int export_main(char **argv);
