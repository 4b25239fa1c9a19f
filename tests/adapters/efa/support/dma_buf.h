/* A memfd, which stands in for a dma-buf. */
#pragma once

#include "adapters/efa/support/efadv_any.h"

/* Part of one. */
struct test_dma_buf {
	int fd;
	size_t offset;
	size_t length;
	uint8_t *bytes; /* the test's mapping of that part */
};

/* It is zeroed, ends with that part, and lasts until the test ends. */
struct test_dma_buf *dma_buf_create(size_t offset, size_t length);

void dma_buf_offer_to_cq(const struct test_dma_buf *memory, struct efadv_cq_init_attr *attr);
