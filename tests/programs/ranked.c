/* A rank of a job. The one that the argument names keeps more than the others. */
#include "truth.h"

static SITE void work(void)
{
    keep(malloc(16 * MIB));
}

static SITE void hoard(void)
{
    keep(malloc(8 * MIB));
}

int main(int argc, char **argv)
{
    const char *rank = getenv("OMPI_COMM_WORLD_RANK") ?: getenv("SLURM_PROCID");
    if (argc != 2 || !rank)
        return 2;
    work();
    if (!strcmp(rank, argv[1]))
        hoard();
    return 0;
}
