/* `memtrace check` */
#pragma once

int check_main(char **argv);
