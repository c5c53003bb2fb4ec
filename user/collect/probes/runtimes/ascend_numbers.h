/*
 * Ascend's HAL and kernel driver number all the devices that a process can open. ACL, mstx and
 * frameworks number those in ASCEND_RT_VISIBLE_DEVICES, and every layer uses their numbers.
 */
#pragma once

#include "collect/ledgers/device_state.h"

#define ASCEND_FAMILY "npu"

/* ACL's number for the HAL's. Devices that ACL hides follow its own, with a note. */
uint32_t ascend_ordinal(struct device_state *state, uint32_t hal_number);
