/* The status that a completion gets for each of the adapter's error codes. */
#pragma once

#include <infiniband/verbs.h>

enum ibv_wc_status mana_status_of(uint32_t vendor_error);
