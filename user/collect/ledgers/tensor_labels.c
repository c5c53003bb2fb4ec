#include "collect/ledgers/tensor_labels.h"

static const char *intern(GStringChunk *texts, const char *text)
{
    return text && *text ? g_string_chunk_insert_const(texts, text) : NULL;
}

static bool ends_name(char character)
{
    return !character || character == '.';
}

/* NULL for modules of different models. */
static const char *common_ancestor(GStringChunk *texts, const char *a, const char *b)
{
    size_t length = 0;
    for (size_t i = 0; a && b; i++) {
        if (ends_name(a[i]) && ends_name(b[i]))
            length = i;
        if (!a[i] || a[i] != b[i])
            break;
    }
    g_autofree char *path = g_strndup(a, length);
    return intern(texts, path);
}

static void take_role(struct tensor_label *label, const struct tensor_claim *claim,
                      GStringChunk *texts, uint64_t block)
{
    const char *path = intern(texts, claim->module_path);
    if (claim->role != label->role) {
        label->role = claim->role;
        label->module_path = path;
    } else if (path && path != label->module_path) {
        label->is_shared |= label->module_path && claim->address != block;
        label->module_path =
            label->is_shared ? common_ancestor(texts, path, label->module_path) : path;
    }
}

void tensor_label_merge(struct tensor_label *label, const struct tensor_claim *claim,
                        GStringChunk *texts, struct record_sink *sink, uint32_t ledger,
                        uint64_t block)
{
    struct tensor_label before = *label;
    if (claim->operator_name && !label->operator_name && !label->role) {
        label->role = claim->role;
        label->operator_name = intern(texts, claim->operator_name);
        label->module_path = intern(texts, claim->module_path);
    } else if (!claim->operator_name && claim->role &&
               (!label->role || claim->role <= label->role)) {
        take_role(label, claim, texts, block);
    }
    if (label->role != before.role || label->operator_name != before.operator_name ||
        label->module_path != before.module_path) {
        uint32_t operator_name = record_sink_string(sink, label->operator_name);
        uint32_t module_path = record_sink_string(sink, label->module_path);
        record_sink_write(sink, RECORD_TENSOR, tensor, ledger, label->role, operator_name,
                          module_path, block);
    }

    /* The largest tensor in a block stands for it. */
    const char *type = intern(texts, claim->type);
    if (!type || type == label->type || claim->bytes < label->typed_bytes ||
        (label->type && claim->address != block))
        return;
    label->type = type;
    label->typed_bytes = claim->bytes;
    uint32_t type_id = record_sink_string(sink, type);
    record_sink_write(sink, RECORD_TENSOR_TYPE, tensor_type, ledger, type_id, block);
}
