/* A memfd that stands in for a dma-buf. */
#pragma once

#include "support/fixture.h"

#define DMA_BUF_NAME "test-dma-buf"

struct dma_buf {
	int fd;
	uint8_t *bytes; /* the test's own mapping */
	size_t size;
};

/* It is zeroed, and lasts until the test ends or until dma_buf_close(). */
struct dma_buf *dma_buf_create(size_t size);
void dma_buf_close(struct dma_buf *buffer);

/* Whether ibv_reg_dmabuf_mr() works. rdma-core's rxe provider, which drives roce, lacks it. */
bool provider_has_dma_bufs(void);
bool provider_is_builtin(void);
