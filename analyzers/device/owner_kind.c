#include "analyzers/device/owner_kind.h"

#include <string.h>

#include "session/record.h"

static const char *const FRAMEWORK_LABELS[] = {
    [BY_WEIGHT] = OWNER_WEIGHT,
    [BY_GRADIENT] = OWNER_GRADIENT,
    [BY_OPTIMIZER_STATE] = OWNER_OPTIMIZER_STATE,
    [BY_BUFFER] = OWNER_BUFFER,
    [BY_ACTIVATION] = OWNER_ACTIVATION,
};

enum owner_kind owner_kind_of(const char *label)
{
    for (enum owner_kind kind = BY_WEIGHT; kind <= BY_ACTIVATION; kind++)
        if (!strcmp(label, FRAMEWORK_LABELS[kind]))
            return kind;
    return BY_USER;
}
