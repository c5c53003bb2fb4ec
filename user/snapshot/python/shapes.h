/* What a path through Python's objects knows of a block that has no type of its own to say so. */
#pragma once

#include "snapshot/model/references.h"

enum python_shape {
    SHAPE_OPAQUE,     /* native memory of an object; with the id of that object's type */
    SHAPE_NAMESPACE,  /* a dictionary of attributes or globals, or its keys */
    SHAPE_NAMESPACES, /* a dictionary of such dictionaries, or its keys */
    SHAPE_VALUES,     /* of attributes whose keys are shared; with a list in `names` */
    SHAPE_ITEMS,      /* of a list or a set */
    SHAPE_DEQUE_BLOCK,
    SHAPE_CLOSURE,  /* a tuple of cells; with a list in `names` */
    SHAPE_VARIABLE, /* a cell; with the place in `names` of its name */
};

#define SHAPE_DETAIL_BITS 28

static inline uint32_t python_shape(enum python_shape kind, uint32_t detail)
{
    return SHAPE_IS_PYTHONS | (uint32_t)kind << SHAPE_DETAIL_BITS | detail;
}

/* Another namer's shape is opaque, with no detail. */
static inline enum python_shape shape_kind(uint32_t shape)
{
    return shape & SHAPE_IS_PYTHONS ? (shape & ~SHAPE_IS_PYTHONS) >> SHAPE_DETAIL_BITS
                                    : SHAPE_OPAQUE;
}

static inline uint32_t shape_detail(uint32_t shape)
{
    return shape & SHAPE_IS_PYTHONS ? shape & ((UINT32_C(1) << SHAPE_DETAIL_BITS) - 1) : 0;
}
