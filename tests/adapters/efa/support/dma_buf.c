#include "adapters/efa/support/dma_buf.h"

#include <sys/mman.h>
#include <unistd.h>

#include "support/suite.h"

static void release(void *object)
{
	const struct test_dma_buf *memory = object;

	munmap(memory->bytes - memory->offset, memory->offset + memory->length);
	close(memory->fd);
}

struct test_dma_buf *dma_buf_create(size_t offset, size_t length)
{
	struct test_dma_buf *memory = suite_alloc(sizeof(*memory));
	int fd = memfd_create("dma-buf", MFD_CLOEXEC);
	uint8_t *start;

	assert_int_equal(ftruncate(fd, (off_t)(offset + length)), 0);
	start = mmap(NULL, offset + length, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	assert_ptr_not_equal(start, MAP_FAILED);
	*memory = (struct test_dma_buf){ fd, offset, length, start + offset };
	suite_defer(release, memory);
	return memory;
}

void dma_buf_offer_to_cq(const struct test_dma_buf *memory, struct efadv_cq_init_attr *attr)
{
	attr->flags |= EFADV_CQ_INIT_FLAGS_EXT_MEM_DMABUF;
	attr->ext_mem_dmabuf.buffer = memory->bytes;
	attr->ext_mem_dmabuf.length = memory->length;
	attr->ext_mem_dmabuf.offset = memory->offset;
	attr->ext_mem_dmabuf.fd = memory->fd;
}
