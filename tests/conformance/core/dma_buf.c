#include "conformance/core/dma_buf.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void dma_buf_close(struct dma_buf *buffer)
{
	if (!buffer->bytes)
		return;
	munmap(buffer->bytes, buffer->size);
	close(buffer->fd);
	buffer->bytes = NULL;
}

static void release(void *buffer)
{
	dma_buf_close(buffer);
}

struct dma_buf *dma_buf_create(size_t size)
{
	struct dma_buf *buffer = suite_alloc(sizeof(*buffer));

	buffer->size = size;
	buffer->fd = memfd_create(DMA_BUF_NAME, MFD_CLOEXEC);
	assert_int_equal(ftruncate(buffer->fd, (off_t)size), 0);
	buffer->bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, buffer->fd, 0);
	assert_ptr_not_equal(buffer->bytes, MAP_FAILED);
	suite_defer(release, buffer);
	return buffer;
}

bool provider_has_dma_bufs(void)
{
	return adapter_has(HAS_DMA_BUFS) && (provider_is_builtin() || !adapter_is("roce"));
}

bool provider_is_builtin(void)
{
	const char *provider = getenv("TEST_PROVIDER");

	return provider && strcmp(provider, "builtin") == 0;
}
