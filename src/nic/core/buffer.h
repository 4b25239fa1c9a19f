/* Memory that the program gives a device to write to, such as a CQ's entries or a count. */
#pragma once

#include "pin/pin.h"

/* The kernel layer owns it, and keeps it until the object that it was given for is destroyed. */
struct nic_buffer {
	struct pin pin;
	uint64_t start; /* its address, or its offset in a dma-buf */
	bool is_dma_buf;
};
