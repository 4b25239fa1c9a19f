/*
 * Linux's ABI for completion counters and for buffers in the program's memory, which is newer than
 * distributions' headers.
 */
#pragma once

#include <assert.h>
#include <stdint.h>

enum {
	OBJECT_COMP_CNTR = 19
};

/* Its methods. Attribute 0 of each is the counter's handle. */
enum {
	METHOD_COMP_CNTR_CREATE,
	METHOD_COMP_CNTR_DESTROY,
	METHOD_COMP_CNTR_MODIFY,
	METHOD_COMP_CNTR_READ,
};

enum {
	METHOD_QUERY_COMP_CNTR_CAPS = 8, /* of the device */
	METHOD_QP_ATTACH_COMP_CNTR = 2,
};

enum {
	ATTR_COMP_CNTR_HANDLE,
	ATTR_COMP_CNTR_ENTRY, /* 0 for the count of completions, and 1 for that of errors */
	ATTR_COMP_CNTR_ADDS,  /* 0 to set the count, and 1 to add to it */
	ATTR_COMP_CNTR_VALUE,
	ATTR_COMP_CNTR_MODIFY_COUNT,
	/* The driver's attributes of CREATE: a buffer descriptor for each of the two counts. */
	ATTR_COMP_CNTR_FIRST_BUFFER = 0x1000,
};

enum {
	ATTR_COMP_CNTR_CAPS_MAX_COUNTERS,
	ATTR_COMP_CNTR_CAPS_MAX_VALUE,
	ATTR_COMP_CNTR_CAPS_OP_MASK,
};

enum {
	ATTR_ATTACH_QP,
	ATTR_ATTACH_COMP_CNTR,
	ATTR_ATTACH_OP_MASK,
	ATTR_ATTACH_COUNT,
};

enum buffer_type {
	BUFFER_DMA_BUF,
	BUFFER_ADDRESS,
};

/* struct ib_uverbs_buffer_desc */
struct buffer_desc {
	uint32_t type;
	int32_t fd;
	uint32_t flags;
	uint32_t optional_flags;
	uint64_t start; /* an address, or an offset in the dma-buf */
	uint64_t length;
};

static_assert(sizeof(struct buffer_desc) == 32, "this is kernel ABI");

/* The attributes of a CQ's CREATE that put it in the program's memory. */
enum {
	ATTR_CQ_BUFFER_ADDRESS = 8,
	ATTR_CQ_BUFFER_LENGTH,
	ATTR_CQ_BUFFER_FD,
	ATTR_CQ_BUFFER_OFFSET,
	ATTR_CQ_BUFFER_DESC,
};
