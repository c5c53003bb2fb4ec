/* OpenCL's memory objects and shared virtual memory (SVM), and the commands that access them. */
#pragma once

#include "collect/probes/runtimes/handles.h"

enum opencl_value {
    VALUE_MEMORY_FLAGS = VALUE_PLACE, /* cl_mem_flags or cl_map_flags */
    VALUE_PARENT = VALUE_SOURCE,
    VALUE_PARENT_OFFSET = VALUE_HANDLE,
    VALUE_HOST_POINTER = VALUE_SOURCE,
    /* An image's width is VALUE_SIZE. The format, and then any descriptor, are copied. */
    VALUE_DEPTH = VALUE_SOURCE,
    VALUE_FORMAT = VALUE_NAME,
    VALUE_DESCRIPTOR = VALUE_HANDLE,
    /* A command has a size in bytes, or a region, which is copied. */
    VALUE_SOURCE_OFFSET = VALUE_HEIGHT,
    VALUE_TARGET_OFFSET = VALUE_HANDLE,
    VALUE_REGION = VALUE_NAME,
};

#define IMAGE_FORMAT_BYTES 8
#define IMAGE_DESCRIPTOR_BYTES 72
#define REGION_BYTES 24

/* The new object or pointer is VALUE_ADDRESS, and its context VALUE_OWNER. */
probe_effect opencl_create_buffer, opencl_create_sub_buffer, opencl_create_image;
probe_effect opencl_create_pipe, opencl_allocate_svm;
/* On VALUE_HANDLE. */
probe_effect opencl_retain, opencl_release;
/* The pointers in VALUE_LIST, unless VALUE_HANDLE is the program's own function for that. */
probe_effect opencl_free_svm_list;
/* On the queue in VALUE_OWNER. A map is of VALUE_SOURCE, and yields VALUE_ADDRESS. */
probe_effect opencl_launch, opencl_copy, opencl_fill, opencl_map;
