/* A double of the types in mstx's headers, which no package has. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    MODULE_CORE = 1,
    MODULE_DOMAIN,
    MODULE_MEMORY
};
enum {
    CORE_MARK = 1,
    CORE_START,
    CORE_END
};
enum {
    DOMAIN_CREATE = 1,
    DOMAIN_DESTROY,
    DOMAIN_MARK,
    DOMAIN_START,
    DOMAIN_END
};
enum {
    HEAP_REGISTER = 1,
    HEAP_UNREGISTER,
    REGIONS_REGISTER,
    REGIONS_UNREGISTER
};

typedef void (*slot)(void);
typedef int table_getter(int module, slot ***table, unsigned *size);

struct virtual_range {
    uint32_t device;
    const void *pointer;
    uint64_t size;
};

struct heap_description {
    int usage, type;
    const struct virtual_range *range;
};

struct register_batch {
    void *heap;
    int type;
    size_t count;
    const struct virtual_range *ranges;
    void **handles;
};

struct region_reference {
    enum {
        BY_POINTER,
        BY_HANDLE
    } kind;
    const void *value;
};

struct unregister_batch {
    size_t count;
    const struct region_reference *references;
};
