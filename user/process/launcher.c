#include "process/launcher.h"

#include <string.h>

#include "process/procfs.h"

#define HIGHEST_RANK (1 << 24)

/* Launchers nest, so the innermost comes first. */
static const char *const RANKS[] = {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK",
                                    "SLURM_PROCID"};
/* All that are set make up the id. Under mpirun, SLURM_STEP_ID would differ between hosts. */
static const char *const JOB_PARTS[] = {"SLURM_JOB_ID", "PMIX_NAMESPACE", "TORCHELASTIC_RUN_ID"};

static char *job_of(char **environment)
{
    g_autoptr(GString) job = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(JOB_PARTS); i++) {
        const char *part = g_environ_getenv(environment, JOB_PARTS[i]);
        if (part && *part && strcmp(part, "none") != 0) /* torchrun's default */
            g_string_append_printf(job, "%s%s", job->len ? "/" : "", part);
    }
    return job->len ? g_strdup(job->str) : NULL;
}

uint32_t launcher_place(pid_t tid, char **job)
{
    g_auto(GStrv) environment = procfs_environment(tid);

    if (job)
        *job = job_of(environment);
    for (size_t i = 0; i < G_N_ELEMENTS(RANKS); i++) {
        const char *value = g_environ_getenv(environment, RANKS[i]);
        guint64 rank;
        if (value && g_ascii_string_to_unsigned(value, 10, 0, HIGHEST_RANK, &rank, NULL))
            return rank + 1;
    }
    return 0;
}
