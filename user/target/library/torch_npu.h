/*
 * torch_npu's allocators call mstx only if LD_PRELOAD names an existing libascend_kernel_hook.so.
 * They look once, at the first tensor. Setting the variable would reach every child, change how
 * torch_npu finds ACL's functions, and turn off its MSPTI markers. So the environment is left as it
 * is, and libtorch_npu's own calls of getenv get such a path from the start of the device until
 * that first tensor.
 */
#pragma once

#include "target/library/announce.h"

/* For sitecustomize.py, once the device has started. `hook` is a file that nothing loads. */
EXPORTED void memtrace_enable_torch_npu(const char *hook);
/* An allocator has called mstx, so getenv may tell the truth again. */
void torch_npu_is_reporting(void);
