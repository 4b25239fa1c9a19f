/* On-demand regions, which reach whatever is mapped at their addresses at the time. */
#include <sys/mman.h>
#include <unistd.h>

#include "operations.h"
#include "support/child.h"

enum {
	ON_DEMAND = ALL_ACCESS | IBV_ACCESS_ON_DEMAND,
	LONG_LENGTH = 3 * PAGE, /* enough for the local link's single copy */
};

static struct end_pair on_demand_pair(void)
{
	struct end_pair pair = UNCONNECTED_PAIR();
	struct end *ends[] = { pair.near, pair.far };

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		ends[i]->mr = end_register(ends[i], MEMORY_SIZE, ON_DEMAND | IBV_ACCESS_MW_BIND);
		ends[i]->lkey = ends[i]->mr->lkey;
		ends[i]->own.rkey = ends[i]->mr->rkey;
	}
	return pair_connect(pair);
}

static void map_anew(void *start, size_t size)
{
	assert_ptr_equal(mmap(start, size, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
			 start);
}

/* Nothing else is mapped meanwhile, so the hole stays free. */
static void assert_over_hole(struct end *owner, struct end *requester, struct request request,
			     enum ibv_wc_status status)
{
	assert_int_equal(munmap(owner->memory + PAGE, PAGE), 0);
	assert_int_equal(request_post(requester, request), 0);
	expect_last_answer(requester, status);
	map_anew(owner->memory + PAGE, PAGE);
}

/*
 * A pair that has already mapped all that its traffic needs. A hole of one PAGE in its memory is
 * then not filled by one of verbsim's own mappings.
 */
static struct end_pair used_pair(void)
{
	struct end_pair pair = on_demand_pair();

	assert_message_arrives(pair.near, pair.far, LONG_LENGTH);
	assert_message_arrives(pair.far, pair.near, LONG_LENGTH);
	return pair;
}

TEST_CASE(every_kind_of_request_works_on_demand)
{
	struct end_pair pair = on_demand_pair();
	struct ibv_mw *mw = window_new(pair.far, IBV_MW_TYPE_1);

	POST(pair.near, IBV_WR_ATOMIC_FETCH_AND_ADD, .length = 8, .operand = 5);
	POST(pair.near, IBV_WR_ATOMIC_CMP_AND_SWP, .offset = 8, .length = 8, .operand = 5,
	     .swap = 6);
	cq_next_success(pair.near->send_cq);
	cq_next_success(pair.near->send_cq);
	assert_hex(pair.near->memory, "0000000000000000 0500000000000000");
	assert_hex(pair.far->memory, "0600000000000000");
	for (uint32_t length = 1; length < MIB; length *= 23) {
		assert_message_arrives(pair.near, pair.far, length);
		assert_write_lands(pair.near, BUFFER(.remote_offset = 3, .length = length),
				   pair.far->memory + 3);
		POST(pair.near, IBV_WR_RDMA_READ, .offset = MIB, .remote_offset = 3,
		     .length = length);
		cq_next_success(pair.near->send_cq);
		assert_memory_equal(pair.near->memory + MIB, pair.near->memory, length);
	}
	assert_status(window_bind(pair.far, mw, range_of(pair.far, 0, PAGE, WINDOW_RIGHTS)),
		      IBV_WC_SUCCESS);
	assert_write_lands(pair.near, BUFFER(.length = PAGE, .rkey = mw->rkey), pair.far->memory);
}

/* 27. */
TEST_CASE(a_region_can_be_registered_before_its_pages_are_mapped)
{
	struct end_pair pair = used_pair();
	uint8_t *hole = pair.far->memory + PAGE;
	struct ibv_mr *mr;

	assert_int_equal(munmap(hole, PAGE), 0);
	assert_refused(ibv_reg_mr(pair.far->pd, hole, PAGE, ALL_ACCESS), EFAULT);
	mr = ibv_reg_mr(pair.far->pd, hole, PAGE, ON_DEMAND);
	assert_non_null(mr);
	map_anew(hole, PAGE);
	assert_write_lands(pair.near,
			   BUFFER(.remote_offset = PAGE, .length = PAGE, .rkey = mr->rkey), hole);
}

/* The fixture's pinned region, over the same addresses, keeps the old pages. */
TEST_CASE(a_region_follows_its_addresses_to_new_pages)
{
	struct end_pair pair = PAIR();
	uint32_t rkey = end_register(pair.far, LONG_LENGTH, ON_DEMAND)->rkey;
	const struct request through_it = { .length = LONG_LENGTH, .rkey = rkey };

	pattern_fill(pair.far->memory, LONG_LENGTH, 1000);
	map_anew(pair.far->memory, LONG_LENGTH);
	assert_write_lands(pair.near, through_it, pair.far->memory);
	POST(pair.near, IBV_WR_RDMA_READ, .length = LONG_LENGTH);
	cq_next_success(pair.near->send_cq);
	assert_pattern(pair.near->memory, LONG_LENGTH, 1000);
}

TEST_CASE(discarded_pages_read_as_zeros)
{
	struct end_pair pair = on_demand_pair();

	assert_write_lands(pair.near, BUFFER(.length = LONG_LENGTH), pair.far->memory);
	assert_int_equal(madvise(pair.far->memory, LONG_LENGTH, MADV_DONTNEED), 0);
	POST(pair.near, IBV_WR_RDMA_READ, .length = LONG_LENGTH);
	cq_next_success(pair.near->send_cq);
	assert_zeroed(pair.near->memory, LONG_LENGTH);
}

static const struct request into_second_page[] = {
	{ IBV_WR_RDMA_WRITE, .offset = PAGE, .remote_offset = PAGE, .length = 8 },
	{ IBV_WR_RDMA_WRITE, .length = LONG_LENGTH },
	{ IBV_WR_ATOMIC_FETCH_AND_ADD, .offset = PAGE, .remote_offset = PAGE, .length = 8 },
	{ IBV_WR_RDMA_READ, .offset = PAGE, .remote_offset = PAGE, .length = 8 },
	{ IBV_WR_RDMA_READ, .length = LONG_LENGTH },
};

TEST_CASE(an_unmapped_remote_page_gives_an_access_error)
{
	for (size_t i = 0; i < ARRAY_SIZE(into_second_page); i++) {
		struct end_pair pair = used_pair();

		assert_over_hole(pair.far, pair.near, into_second_page[i], IBV_WC_REM_ACCESS_ERR);
		expect_async_event(pair.far->context, IBV_EVENT_QP_ACCESS_ERR);
	}
}

TEST_CASE(an_unmapped_local_page_gives_a_protection_error)
{
	for (size_t i = 0; i < ARRAY_SIZE(into_second_page); i++) {
		struct end_pair pair = used_pair();

		assert_over_hole(pair.near, pair.near, into_second_page[i], IBV_WC_LOC_PROT_ERR);
	}
}

TEST_CASE(an_unmapped_receive_gives_a_protection_error)
{
	struct end_pair pair = used_pair();

	RECEIVE(pair.far, .id = 1, .length = LONG_LENGTH);
	assert_over_hole(pair.far, pair.near, REQUEST(IBV_WR_SEND, .length = LONG_LENGTH),
			 IBV_WC_REM_OP_ERR);
	expect_completion(pair.far->recv_cq, 1, IBV_WC_LOC_PROT_ERR);
}

TEST_CASE(the_protection_of_a_page_holds)
{
	struct end_pair pair = on_demand_pair();
	uint8_t *page = pair.far->memory + PAGE;

	pattern_fill(page, PAGE, 1);
	assert_int_equal(mprotect(page, PAGE, PROT_READ), 0);
	for (size_t i = 0; i < ARRAY_SIZE(into_second_page); i++)
		if (into_second_page[i].opcode != IBV_WR_RDMA_READ)
			assert_access_denied(pair, into_second_page[i]);
	POST(pair.near, IBV_WR_RDMA_READ, .remote_offset = PAGE, .length = PAGE);
	cq_next_success(pair.near->send_cq);
	assert_pattern(pair.near->memory, PAGE, 1);

	assert_int_equal(mprotect(page, PAGE, PROT_NONE), 0);
	for (size_t i = 0; i < ARRAY_SIZE(into_second_page); i++)
		assert_access_denied(pair, into_second_page[i]);
}

/* The program itself would get SIGBUS there. */
TEST_CASE(a_page_beyond_the_end_of_a_file_gives_an_access_error)
{
	struct end_pair pair = on_demand_pair();
	uint8_t *page = pair.far->memory + PAGE;
	int empty_file = memfd_create("empty", MFD_CLOEXEC);

	assert_ptr_equal(
		mmap(page, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, empty_file, 0),
		page);
	close(empty_file);
	for (size_t i = 0; i < ARRAY_SIZE(into_second_page); i++)
		assert_access_denied(pair, into_second_page[i]);
}

TEST_CASE_IF(!is_lossy(), datagrams_work_on_demand)
{
	struct end_pair pair = PAIR(.type = IBV_QPT_UD);

	pair.near->lkey = end_register(pair.near, MEMORY_SIZE, ON_DEMAND)->lkey;
	pair.far->lkey = end_register(pair.far, MEMORY_SIZE, ON_DEMAND)->lkey;
	assert_message_arrives(pair.near, pair.far, 1000);
}

/* Departure: Soft-RoCE has no implicit regions. */
TEST_CASE(an_implicit_region_covers_the_address_space)
{
	struct end_pair pair = PAIR();
	struct ibv_mr *mr = ibv_reg_mr(pair.far->pd, NULL, SIZE_MAX, ON_DEMAND);
	uint8_t on_stack[100];
	uint8_t *targets[] = { on_stack, suite_alloc(100), pair.far->memory };

	assert_non_null(mr);
	pair.far->lkey = mr->lkey;
	assert_message_arrives(pair.near, pair.far, LONG_LENGTH);
	assert_message_arrives(pair.far, pair.near, LONG_LENGTH);
	for (size_t i = 0; i < ARRAY_SIZE(targets); i++) {
		pair.near->peer.memory = (uintptr_t)targets[i];
		assert_write_lands(pair.near, BUFFER(.length = 100, .rkey = mr->rkey), targets[i]);
	}
	assert_refused(ibv_reg_mr(pair.far->pd, NULL, SIZE_MAX - 1, ON_DEMAND), EINVAL);
}

TEST_CASE(an_implicit_region_refuses_addresses_that_are_not_mapped)
{
	static const uint64_t addresses[] = { 0, UINT64_C(1) << 56, UINT64_C(1) << 63,
					      UINT64_MAX - 3 };
	struct end_pair pair = PAIR();
	struct ibv_mr *mr = ibv_reg_mr(pair.far->pd, NULL, SIZE_MAX, ON_DEMAND);

	assert_non_null(mr);
	for (size_t i = 0; i < ARRAY_SIZE(addresses); i++) {
		struct end_pair further = pair_beside(pair);

		further.near->peer.memory = addresses[i];
		POST(further.near, IBV_WR_RDMA_READ, .length = 8, .rkey = mr->rkey);
		expect_access_error(further);
	}
}

static int advise(const struct end *end, enum ibv_advise_mr_advice advice, uint32_t flags,
		  const struct ibv_mr *mr, size_t offset)
{
	struct ibv_sge sge = { end->own.memory + offset, PAGE, mr->lkey };

	return ibv_advise_mr(end->pd, advice, flags, &sge, 1);
}

/* 27. Departure: Soft-RoCE needs local write for every kind of prefetch. */
TEST_CASE_SINCE(59, a_prefetch_checks_its_region_and_reports_faults_only_if_it_waits)
{
	const enum ibv_advise_mr_advice for_reading = IBV_ADVISE_MR_ADVICE_PREFETCH;
	const enum ibv_advise_mr_advice for_writing = IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE;
	const enum ibv_advise_mr_advice no_fault = IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT;
	const uint32_t wait = IBV_ADVISE_MR_FLAG_FLUSH;
	const struct end *end = END();
	const struct ibv_mr *writable = end_register(end, LONG_LENGTH, ON_DEMAND);
	const struct ibv_mr *read_only = end_register(end, LONG_LENGTH, IBV_ACCESS_ON_DEMAND);

	assert_int_equal(advise(end, for_writing, wait, writable, 0), 0);
	assert_int_equal(advise(end, for_reading, wait, read_only, 0), 0);
	assert_int_equal(advise(end, for_writing, wait, read_only, 0), EINVAL);
	assert_int_equal(advise(end, for_reading, wait, end->mr, 0), EINVAL);
	assert_int_equal(advise(end, for_reading, 2, writable, 0), EINVAL);
	assert_int_equal(advise(end, no_fault + 1, wait, writable, 0), EOPNOTSUPP);
	assert_int_equal(advise(end, for_reading, wait, writable, LONG_LENGTH), EFAULT);

	assert_int_equal(mprotect(end->memory, PAGE, PROT_NONE), 0);
	assert_int_equal(advise(end, for_reading, wait, writable, 0), EFAULT);
	assert_int_equal(advise(end, for_reading, 0, writable, 0), 0);
	assert_int_equal(advise(end, no_fault, wait, writable, 0), 0);
}

static void wait_for_the_parent(void *memory)
{
	char byte;

	message_receive(0, &byte, 1);
	assert_zeroed(memory, LONG_LENGTH);
}

TEST_CASE(after_a_fork_traffic_lands_only_in_the_parent)
{
	struct end_pair pair = on_demand_pair();
	struct child *child = child_fork(wait_for_the_parent, pair.far->memory);

	assert_write_lands(pair.near, BUFFER(.length = LONG_LENGTH), pair.far->memory);
	message_send(child->socket, "", 1);
	assert_int_equal(child_wait(child), 0);
}

static void write_to_self(void *prepared)
{
	struct end *end = END(.beside = prepared);

	end_join(end, END(.beside = end));
	assert_write_lands(end, BUFFER(.remote_offset = MIB, .length = LONG_LENGTH),
			   end->memory + MIB);
}

TEST_CASE(a_child_that_inherits_a_region_reaches_its_own_memory)
{
	struct end *prepared = end_prepare((struct end_options){ 0 });

	prepared->mr = end_register(prepared, MEMORY_SIZE, ON_DEMAND);
	assert_int_equal(child_wait(child_fork(write_to_self, prepared)), 0);
	assert_zeroed(prepared->memory, MEMORY_SIZE);
}
