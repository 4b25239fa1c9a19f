/* Zero-based regions, windows, device memory and dma-bufs. */
#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/fixture.h"
#include "support/live_fault.h"

enum {
	LENGTH = 10000,
	DM_ACCESS = READ_WRITE_ACCESS | IBV_ACCESS_ZERO_BASED,
	DM_LIMIT = 64 * MIB,
};

/* Writes a pattern to the peer at that address, and reads it back. */
static void assert_round_trip(struct end *end, uint64_t address, uint32_t rkey)
{
	end->peer.memory = address;
	pattern_fill(end->memory, LENGTH, rkey);
	POST(end, IBV_WR_RDMA_WRITE, .length = LENGTH, .rkey = rkey);
	POST(end, IBV_WR_RDMA_READ, .offset = LENGTH, .length = LENGTH, .rkey = rkey);
	cq_next_success(end->send_cq);
	cq_next_success(end->send_cq);
	assert_pattern(end->memory + LENGTH, LENGTH, rkey);
}

/* A send whose one SGE is at that address of the region. */
static void send_from(const struct end *end, const struct ibv_mr *mr, uint64_t address)
{
	struct ibv_send_wr *wr = BUILD_WR(end, IBV_WR_SEND, .length = LENGTH, .lkey = mr->lkey);

	wr->sg_list->addr = address;
	assert_int_equal(wr_post(end, wr), 0);
	cq_next_success(end->send_cq);
}

TEST_CASE(a_zero_based_regions_sges_count_from_its_first_byte)
{
	for (enum ibv_qp_type type = IBV_QPT_RC; type <= IBV_QPT_UC; type++) {
		struct end_pair pair = PAIR(.type = type);
		struct ibv_mr *mr =
			ibv_reg_mr(pair.near->pd, pair.near->memory + 100, LENGTH, DM_ACCESS);

		assert_non_null(mr);
		pattern_fill(pair.near->memory + 100, LENGTH, 1);
		RECEIVE(pair.far, .length = LENGTH);
		send_from(pair.near, mr, 0);
		cq_next_success(pair.far->recv_cq);
		assert_pattern(pair.far->memory, LENGTH, 1);
		assert_refused(ibv_reg_mr_iova(pair.near->pd, pair.near->memory + 100, LENGTH, 0,
					       DM_ACCESS),
			       EINVAL);
	}
}

TEST_CASE(a_window_has_a_key_of_its_own_that_grants_nothing)
{
	for (enum ibv_mw_type type = IBV_MW_TYPE_1; type <= IBV_MW_TYPE_2; type++) {
		struct end_pair pair = PAIR();
		struct ibv_mw *mw = ibv_alloc_mw(pair.far->pd, type);
		struct ibv_mw *other = ibv_alloc_mw(pair.far->pd, type);

		assert_true(mw && other);
		assert_int_not_equal(mw->rkey, other->rkey);
		assert_int_equal(TRY_POST(pair.far, IBV_WR_BIND_MW, .length = 0), EINVAL);
		RECEIVE(pair.far, .length = 8);
		POST(pair.near, IBV_WR_RDMA_WRITE, .length = 8, .rkey = mw->rkey);
		expect_failure(pair.near->send_cq, 0, IBV_WC_REM_ACCESS_ERR, 0x162);
		expect_failure(pair.far->recv_cq, 0, IBV_WC_REM_ACCESS_ERR, 0x043);
		assert_int_equal(ibv_dealloc_mw(mw), 0);
	}
}

TEST_CASE(a_window_cannot_be_bound_and_holds_its_pd)
{
	struct end *end = END();
	struct ibv_pd *pd = ibv_alloc_pd(end->context);
	struct ibv_mw *mw = ibv_alloc_mw(pd, IBV_MW_TYPE_1);
	struct ibv_mw_bind bind = { 0 };

	assert_non_null(mw);
	assert_int_equal(end->limits.max_mw, 0);
	assert_refused(ibv_alloc_mw(pd, IBV_MW_TYPE_2 + 1), EINVAL);
	assert_int_equal(ibv_bind_mw(end->qp, mw, &bind), EOPNOTSUPP);
	assert_int_equal(ibv_dealloc_pd(pd), EBUSY);
	assert_int_equal(ibv_dealloc_mw(mw), 0);
	assert_int_equal(ibv_dealloc_pd(pd), 0);
}

static struct ibv_dm *try_dm(struct ibv_context *context, size_t length)
{
	return ibv_alloc_dm(context,
			    &(struct ibv_alloc_dm_attr){ .length = length, .log_align_req = 6 });
}

TEST_CASE(device_memory_keeps_what_rdma_puts_in_it)
{
	struct end_pair pair = PAIR();
	struct ibv_dm *dm = try_dm(pair.far->context, 100 + LENGTH);
	struct ibv_mr *part;
	struct ibv_mr *whole;

	assert_non_null(dm);
	part = ibv_reg_dm_mr(pair.far->pd, dm, 100, LENGTH, DM_ACCESS);
	whole = ibv_reg_dm_mr(pair.far->pd, dm, 0, 100 + LENGTH, IBV_ACCESS_ZERO_BASED);
	assert_true(part && whole);
	assert_round_trip(pair.near, 0, part->rkey);

	RECEIVE(pair.near, .offset = 2 * LENGTH, .length = LENGTH);
	send_from(pair.far, whole, 100);
	cq_next_success(pair.near->recv_cq);
	assert_pattern(pair.near->memory + (size_t)2 * LENGTH, LENGTH, part->rkey);

	POST(pair.near, IBV_WR_RDMA_READ, .remote_offset = 1, .length = LENGTH, .rkey = part->rkey);
	expect_failure(pair.near->send_cq, 0, IBV_WC_REM_ACCESS_ERR, 0x162);
	assert_int_equal(ibv_dereg_mr(part), 0);
	assert_int_equal(ibv_free_dm(dm), EBUSY);
	assert_int_equal(ibv_dereg_mr(whole), 0);
	assert_int_equal(ibv_free_dm(dm), 0);
}

TEST_CASE(an_mr_of_device_memory_must_be_zero_based_and_within_it)
{
	struct end *end = END();
	struct ibv_dm *dm = try_dm(end->context, LENGTH);

	assert_non_null(dm);
	assert_refused(ibv_reg_dm_mr(end->pd, dm, 0, LENGTH, READ_WRITE_ACCESS), EINVAL);
	assert_refused(ibv_reg_dm_mr(end->pd, dm, 1, LENGTH, DM_ACCESS), EINVAL);
	assert_refused(ibv_reg_dm_mr(end->pd, dm, UINT64_MAX, 2, DM_ACCESS), EINVAL);
	assert_refused(ibv_reg_dm_mr(end->pd, dm, 0, 0, DM_ACCESS), EINVAL);
	assert_refused(ibv_reg_dm_mr(end->pd, dm, 0, 8, DM_ACCESS & ~IBV_ACCESS_LOCAL_WRITE),
		       EINVAL);
	assert_refused(ibv_reg_dm_mr(end->pd, dm, 0, 8, DM_ACCESS | IBV_ACCESS_HUGETLB),
		       EOPNOTSUPP);
	assert_int_equal(ibv_free_dm(dm), 0);
}

TEST_CASE(device_memory_is_limited_though_no_size_is_reported)
{
	struct ibv_context *context = adapter_open(0);
	struct ibv_dm *all = try_dm(context, DM_LIMIT);
	struct ibv_device_attr_ex device;

	assert_non_null(all);
	assert_int_equal(ibv_query_device_ex(context, NULL, &device), 0);
	assert_int_equal(device.max_dm_size, 0);
	assert_refused(try_dm(adapter_open(0), 1), ENOMEM);
	assert_int_equal(ibv_free_dm(all), 0);
	assert_refused(try_dm(context, 0), EINVAL);
	assert_non_null(try_dm(context, 1));
}

/* Stock libmana leaves these two functions unset. */
TEST_CASE_SINCE(UINT_MAX, device_memory_cannot_be_copied_to_or_from)
{
	struct ibv_dm *dm = try_dm(adapter_open(0), 8);
	uint64_t word = 0;

	assert_int_equal(ibv_memcpy_to_dm(dm, 0, &word, sizeof(word)), EOPNOTSUPP);
	assert_int_equal(ibv_memcpy_from_dm(&word, dm, 0, sizeof(word)), EOPNOTSUPP);
}

TEST_CASE(faults_fail_the_verbs_of_device_memory)
{
	struct end *end = END();
	struct ibv_dm *dm = try_dm(end->context, 8);

	live_fault_give("fail=alloc_dm,errno=EPERM");
	live_fault_give("fail=reg_mr,errno=EIO");
	live_fault_give("fail=free_dm,errno=EAGAIN");
	assert_refused(try_dm(end->context, 8), EPERM);
	assert_refused(ibv_reg_dm_mr(end->pd, dm, 0, 8, DM_ACCESS), EIO);
	assert_int_equal(ibv_free_dm(dm), EAGAIN);
}

TEST_CASE(a_dma_bufs_mr_moves_its_bytes)
{
	enum {
		OFFSET = 5000,
		IOVA = 0x40000000 + OFFSET,
	};
	struct end_pair pair = PAIR();
	uint8_t *bytes = suite_alloc(LENGTH);
	int fd = memfd_create("dma-buf", MFD_CLOEXEC);
	struct ibv_mr *mr;

	assert_int_equal(ftruncate(fd, OFFSET + LENGTH), 0);
	mr = ibv_reg_dmabuf_mr(pair.far->pd, OFFSET, LENGTH, IOVA, fd, READ_WRITE_ACCESS);
	assert_non_null(mr);
	assert_round_trip(pair.near, IOVA, mr->rkey);
	assert_int_equal(pread(fd, bytes, LENGTH, OFFSET), LENGTH);
	assert_pattern(bytes, LENGTH, mr->rkey);

	pattern_fill(bytes, LENGTH, 1);
	assert_int_equal(pwrite(fd, bytes, LENGTH, OFFSET), LENGTH);
	close(fd);
	RECEIVE(pair.near, .length = LENGTH);
	send_from(pair.far, mr, IOVA);
	cq_next_success(pair.near->recv_cq);
	assert_pattern(pair.near->memory, LENGTH, 1);
}
