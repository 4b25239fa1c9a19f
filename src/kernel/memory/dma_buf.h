/*
 * dma-bufs. One that can be mapped, as a udmabuf can, is used as it is. A memfd is accepted too, to
 * stand in for a GPU's memory.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A mapping of verbsim's own, which outlives the program's descriptor and mappings. */
struct dma_buf_mapping {
	uint8_t *bytes; /* the first that was asked for; NULL if nothing is mapped */
	uint64_t length;
};

/* Gives -EBADF for a closed descriptor, and -EINVAL if it is no dma-buf or is too short. */
int dma_buf_map(int fd, uint64_t offset, uint64_t length, bool is_written,
		struct dma_buf_mapping *mapping);

/* Harmless on a zeroed mapping. */
void dma_buf_unmap(struct dma_buf_mapping *mapping);
