/* with_idlers COUNT COMMAND...: becomes COMMAND, with COUNT idle children. */
#include <stdlib.h>

#include "idlers.h"

static void do_nothing(void)
{
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "usage: with_idlers COUNT COMMAND...");
    start_idlers(strtol(argv[1], NULL, 10), do_nothing);
    execvp(argv[2], argv + 2);
    err(127, "%s", argv[2]);
}
