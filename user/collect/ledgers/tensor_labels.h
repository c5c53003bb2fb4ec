/* Merges what PyTorch says of a block, many times over, into the few records that change it. */
#pragma once

#include "collect/ledgers/record_sink.h"

/* What the Python package says. The texts may be NULL. */
struct tensor_claim {
    enum tensor_role role;
    const char *operator_name, *module_path, *type;
    uint64_t address, bytes; /* of the tensor that has `type` */
};

/* What has been recorded of one block. It starts zeroed. */
struct tensor_label {
    enum tensor_role role;
    const char *operator_name, *module_path, *type; /* interned, so equal texts are one pointer */
    uint64_t typed_bytes;
    bool is_shared; /* by the tensors of several modules, as a flat buffer is */
};

/*
 * A claim with an operator counts only for a block of which nothing is known. One without gives the
 * role, unless the block has an earlier one of enum tensor_role. `texts` keeps the label's texts.
 */
void tensor_label_merge(struct tensor_label *label, const struct tensor_claim *claim,
                        GStringChunk *texts, struct record_sink *sink, uint32_t ledger,
                        uint64_t block);
