/* The blocks that PyTorch has described: those at each ledger's peak, and those left at its end. */
#pragma once

#include "analyzers/core/analyzer.h"

struct tensor {
    uint64_t bytes, serial;
    uint64_t order; /* in which modules were given: a model's weights come as it defines them */
    uint32_t site;
    enum tensor_role role;
    const char *operator_name, *module_path,
        *type; /* each may be NULL; equal ones are one pointer */
};

enum tensor_moment {
    TENSORS_AT_PEAK,
    TENSORS_AT_END,
    TENSOR_MOMENTS,
};

/* Of struct tensor, by `order`; NULL if the ledger never had any. */
const GArray *tensors_of(const struct analysis *analysis, const struct ledger *ledger,
                         enum tensor_moment moment);

#define TENSOR_AT(tensors, index) (&g_array_index(tensors, struct tensor, index))

/*
 * A path as users know it: "[GPT].blocks.2" is "blocks.2" if that is the model with the most bytes
 * in its process. The result is a part of `path`.
 */
const char *tensors_shown_path(const struct analysis *analysis, uint32_t image, const char *path);
