/* Regions of a dma-buf: the bytes that they move, and the errors by which programs detect them. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "conformance/core/dma_buf.h"
#include "support/live_fault.h"
#include "support/peer.h"

#define DMA_BUF_CASE(name) TEST_CASE_IF(provider_has_dma_bufs(), name)

/* Nothing is mapped at this address, as the CPU has nothing at a GPU's. */
#define IOVA UINT64_C(0x123400000123)

enum {
	BUFFER_SIZE = 2 * MIB,
	OFFSET = 0x10123,
	LENGTH = MIB + 77,
	MESSAGE_SIZE = 3000,
};

static struct ibv_mr *try_to_register(const struct end *end, int fd, unsigned access)
{
	return ibv_reg_dmabuf_mr(end->pd, OFFSET, LENGTH, IOVA, fd, (int)access);
}

/* From now on, the near end's memory is the region, for its own requests and for its peer's. */
static void use_region(struct end_pair pair, const struct ibv_mr *mr)
{
	assert_non_null(mr);
	pair.near->memory = pointer_from(IOVA);
	pair.near->lkey = mr->lkey;
	pair.far->peer.memory = IOVA;
	pair.far->peer.rkey = mr->rkey;
}

static struct end_pair pair_on(const struct dma_buf *buffer)
{
	struct end_pair pair = PAIR();

	use_region(pair, try_to_register(pair.near, buffer->fd, READ_WRITE_ACCESS));
	return pair;
}

static void transfer(const struct end *end, enum ibv_wr_opcode opcode)
{
	POST(end, opcode, .length = LENGTH);
	cq_next_success(end->send_cq);
}

static void send_message(const struct end *from, const struct end *to)
{
	RECEIVE(to, .length = MESSAGE_SIZE);
	POST(from, IBV_WR_SEND, .length = MESSAGE_SIZE);
	assert_int_equal(cq_next_success(to->recv_cq).byte_len, MESSAGE_SIZE);
	cq_next_success(from->send_cq);
}

DMA_BUF_CASE(bytes_arrive_in_the_region_and_nowhere_else)
{
	struct dma_buf *buffer = dma_buf_create(BUFFER_SIZE);
	struct end_pair pair = pair_on(buffer);

	pattern_fill(pair.far->memory, MESSAGE_SIZE, 1);
	send_message(pair.far, pair.near);
	assert_pattern(buffer->bytes + OFFSET, MESSAGE_SIZE, 1);
	pattern_fill(pair.far->memory, LENGTH, 2);
	transfer(pair.far, IBV_WR_RDMA_WRITE);
	assert_pattern(buffer->bytes + OFFSET, LENGTH, 2);
	pattern_fill(pair.far->memory, LENGTH, 3);
	transfer(pair.near, IBV_WR_RDMA_READ);
	assert_pattern(buffer->bytes + OFFSET, LENGTH, 3);
	assert_zeroed(buffer->bytes, OFFSET);
	assert_zeroed(buffer->bytes + OFFSET + LENGTH, BUFFER_SIZE - OFFSET - LENGTH);
}

DMA_BUF_CASE(bytes_leave_the_region)
{
	struct dma_buf *buffer = dma_buf_create(BUFFER_SIZE);
	struct end_pair pair = pair_on(buffer);

	pattern_fill(buffer->bytes + OFFSET, MESSAGE_SIZE, 1);
	send_message(pair.near, pair.far);
	assert_pattern(pair.far->memory, MESSAGE_SIZE, 1);
	pattern_fill(buffer->bytes + OFFSET, LENGTH, 2);
	transfer(pair.near, IBV_WR_RDMA_WRITE);
	assert_pattern(pair.far->memory, LENGTH, 2);
	pattern_fill(buffer->bytes + OFFSET, LENGTH, 3);
	transfer(pair.far, IBV_WR_RDMA_READ);
	assert_pattern(pair.far->memory, LENGTH, 3);
}

DMA_BUF_CASE(bytes_outlast_the_programs_descriptor_and_mapping)
{
	struct dma_buf *buffer = dma_buf_create(BUFFER_SIZE);
	struct end_pair pair = pair_on(buffer);

	pattern_fill(buffer->bytes + OFFSET, LENGTH, 1);
	dma_buf_close(buffer);
	transfer(pair.far, IBV_WR_RDMA_READ);
	assert_pattern(pair.far->memory, LENGTH, 1);
}

DMA_BUF_CASE(another_process_exchanges_with_the_region)
{
	struct peer *peer = peer_fork_on(1);
	struct dma_buf *buffer = dma_buf_create(MEMORY_SIZE);
	struct end *end = END();
	struct ibv_mr *mr = ibv_reg_dmabuf_mr(end->pd, 0, MEMORY_SIZE, (uintptr_t)buffer->bytes,
					      buffer->fd, READ_WRITE_ACCESS);

	assert_non_null(mr);
	end->memory = buffer->bytes;
	end->lkey = mr->lkey;
	peer_meet(peer, end);
	assert_peer_talks(peer, end);
	assert_peer_is_a_target(peer, end, MIB);
}

DMA_BUF_CASE(a_peer_cannot_pass_the_regions_end)
{
	struct dma_buf *buffer = dma_buf_create(BUFFER_SIZE);
	struct end_pair pair = pair_on(buffer);

	pattern_fill(pair.far->memory, 2, 1);
	POST(pair.far, IBV_WR_RDMA_WRITE, .id = 1, .remote_offset = LENGTH - 1, .length = 2);
	expect_completion(pair.far->send_cq, 1, IBV_WC_REM_ACCESS_ERR);
	assert_zeroed(buffer->bytes, BUFFER_SIZE);
}

static int count_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[BUFSIZ];
	int count = 0;

	assert_non_null(maps);
	while (fgets(line, sizeof(line), maps))
		count += strstr(line, DMA_BUF_NAME) != NULL;
	(void)fclose(maps);
	return count;
}

DMA_BUF_CASE(deregistering_lets_go_of_the_buffer)
{
	struct dma_buf *buffer = dma_buf_create(BUFFER_SIZE);
	struct ibv_mr *mr = try_to_register(END(), buffer->fd, IBV_ACCESS_RELAXED_ORDERING);

	assert_non_null(mr);
	assert_int_equal(mr->length, LENGTH);
	dma_buf_close(buffer);
	assert_int_equal(count_mappings(), 1);
	assert_int_equal(ibv_dereg_mr(mr), 0);
	assert_int_equal(count_mappings(), 0);
}

/* UCX takes only EBADF for yes. NCCL and libfabric take any error but EOPNOTSUPP. */
TEST_CASE(a_probe_with_no_descriptor_tells_whether_there_is_support)
{
	struct ibv_pd *pd = END()->pd;
	int answer = provider_has_dma_bufs() ? EBADF : EOPNOTSUPP;

	assert_refused(ibv_reg_dmabuf_mr(pd, 0, 0, 0, -1, 0), answer);
	/* EFA refuses UCX's remote atomics before it looks at the descriptor. */
	assert_refused(ibv_reg_dmabuf_mr(pd, 0, 4096, 0, -1, ALL_ACCESS),
		       adapter_is("efa") ? EOPNOTSUPP : answer);
}

DMA_BUF_CASE(the_arguments_are_checked_before_the_descriptor)
{
	const unsigned beyond_dma_bufs[] = { IBV_ACCESS_MW_BIND, IBV_ACCESS_ZERO_BASED,
					     IBV_ACCESS_ON_DEMAND, IBV_ACCESS_HUGETLB,
					     IBV_ACCESS_RELAXED_ORDERING << 1 };
	struct end *end = END();

	assert_refused(ibv_reg_dmabuf_mr(end->pd, OFFSET, LENGTH, IOVA + 1, -1, ALL_ACCESS),
		       EINVAL);
	for (size_t i = 0; i < ARRAY_SIZE(beyond_dma_bufs); i++)
		assert_refused(try_to_register(end, -1, ALL_ACCESS | beyond_dma_bufs[i]), EINVAL);
	assert_refused(try_to_register(end, -1, IBV_ACCESS_REMOTE_WRITE), EINVAL);
}

DMA_BUF_CASE(only_an_open_dma_buf_that_is_long_enough_will_do)
{
	struct end *end = END();
	struct dma_buf *too_short = dma_buf_create(OFFSET + LENGTH - 1);
	int file = open("named", O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	assert_int_equal(ftruncate(file, BUFFER_SIZE), 0);
	assert_refused(try_to_register(end, file, 0), EINVAL);
	close(file);
	assert_refused(try_to_register(end, file, 0), EBADF);
	assert_refused(ibv_reg_dmabuf_mr(end->pd, 0, 1, 0, end->context->cmd_fd, 0), EINVAL);
	assert_refused(ibv_reg_dmabuf_mr(end->pd, 0, 1, 0, end->context->async_fd, 0), EINVAL);
	assert_refused(try_to_register(end, too_short->fd, 0), EINVAL);
	assert_refused(ibv_reg_dmabuf_mr(end->pd, 0, 0, 0, too_short->fd, 0), EINVAL);
	assert_refused(ibv_reg_dmabuf_mr(end->pd, OFFSET, SIZE_MAX, IOVA, too_short->fd, 0),
		       EINVAL);
	assert_non_null(try_to_register(end, dma_buf_create(OFFSET + LENGTH)->fd, 0));
}

DMA_BUF_CASE(a_fault_of_reg_mr_applies)
{
	struct dma_buf *buffer = dma_buf_create(BUFFER_SIZE);
	struct end *end = END();

	live_fault_give("fail=reg_mr,errno=EPERM");
	assert_refused(try_to_register(end, buffer->fd, 0), EPERM);
	assert_non_null(try_to_register(end, buffer->fd, 0));
}

/* struct ibv_mr_init_attr, which is newer than most distributions' headers. */
struct mr_init_attr {
	size_t length;
	int access;
	uint64_t comp_mask;
	uint64_t iova;
	void *addr;
	int fd;
	uint64_t fd_offset;
	void *dmah;
	void *buf;
};

enum {
	MASK_IOVA = 1 << 0,
	MASK_FD = 1 << 2,
	MASK_FD_OFFSET = 1 << 3,
};

TEST_CASE_IF(provider_has_dma_bufs() && provider_is_builtin(), reg_mr_ex_takes_a_dma_buf)
{
	struct ibv_mr *(*reg_mr_ex)(struct ibv_pd *, struct mr_init_attr *) =
		dlsym(RTLD_DEFAULT, "ibv_reg_mr_ex");
	struct dma_buf *buffer = dma_buf_create(BUFFER_SIZE);
	struct end_pair pair = PAIR();
	struct mr_init_attr attr = { .length = LENGTH,
				     .access = READ_WRITE_ACCESS,
				     .comp_mask = MASK_FD | MASK_FD_OFFSET,
				     .iova = IOVA,
				     .fd = buffer->fd,
				     .fd_offset = OFFSET };

	assert_refused(reg_mr_ex(pair.near->pd, &attr), EINVAL);
	attr.comp_mask |= MASK_IOVA;
	use_region(pair, reg_mr_ex(pair.near->pd, &attr));
	pattern_fill(pair.far->memory, LENGTH, 1);
	transfer(pair.far, IBV_WR_RDMA_WRITE);
	assert_pattern(buffer->bytes + OFFSET, LENGTH, 1);
}
