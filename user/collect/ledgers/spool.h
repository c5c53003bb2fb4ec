/* The collector's end of device_spool.h: records a CUDA device's loads and stores. */
#pragma once

#include "collect/ledgers/device_state.h"
#include "collect/ledgers/stacks.h"

struct spool_folder {
    int fd, lock; /* -1 where there is none */
};

/* Whether a launched program is given the CUDA tool. */
bool spool_is_needed(const struct collect_options *options);
/* Makes it in the folder that holds the tool. */
bool spool_folder_make(const char *parent, const struct collect_options *options,
                       struct spool_folder *folder);

/* The rest is for the recording thread. */
struct spool *spool_new(struct record_sink *sink, struct stack_table *stacks,
                        const struct collect_options *options);
void spool_free(struct spool *spool);
/* Takes the descriptors. */
void spool_set_folder(struct spool *spool, struct spool_folder folder);

/* For the CUDA tool's announcements. */
void spool_enter(struct device_state *state, const struct call *call, const struct announced *said);
/* For the launch of a CUDA kernel: says if it was to be traced, and no tool is there. */
void spool_check_launch(struct device_state *state, const struct call *call);
