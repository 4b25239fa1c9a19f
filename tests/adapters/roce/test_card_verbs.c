/* Departures: what cards and the built-in provider have, and Soft-RoCE lacks. */
#include <sys/mman.h>

#include "operations.h"
#include "support/live_fault.h"

static int change_access(struct ibv_mr *mr, int access)
{
	return ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, access);
}

static int change_range(struct ibv_mr *mr, void *start, size_t length)
{
	return ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, start, length, 0);
}

static struct request write_at(size_t offset, const struct ibv_mr *mr)
{
	return REQUEST(IBV_WR_RDMA_WRITE, .remote_offset = offset, .length = 100, .rkey = mr->rkey);
}

TEST_CASE(rereg_changes_the_access)
{
	struct end_pair pair = PAIR();
	struct ibv_mr *mr = end_register(pair.far, PAGE, 0);

	assert_access_denied(pair, write_at(0, mr));
	assert_int_equal(change_access(mr, ALL_ACCESS), 0);
	for (int i = 0; i < 5; i++)
		assert_write_lands(pair.near, write_at(0, mr), pair.far->memory);
	assert_int_equal(change_access(mr, IBV_ACCESS_REMOTE_READ), 0);
	assert_int_equal(request_post(pair.near, write_at(0, mr)), 0);
	expect_access_error(pair);
}

TEST_CASE(rereg_changes_the_range)
{
	struct end_pair pair = PAIR();
	struct ibv_mr *mr = end_register(pair.far, PAGE, ALL_ACCESS);

	assert_int_equal(change_range(mr, pair.far->memory + MIB, 100), 0);
	assert_ptr_equal(mr->addr, pair.far->memory + MIB);
	assert_int_equal(mr->length, 100);
	assert_write_lands(pair.near, write_at(MIB, mr), pair.far->memory + MIB);
	assert_access_denied(pair, write_at(0, mr));
	assert_access_denied(pair, write_at(MIB + 1, mr));
}

TEST_CASE(rereg_changes_the_pd_alone_or_with_the_rest)
{
	struct end_pair pair = PAIR();
	struct ibv_pd *other = ibv_alloc_pd(pair.far->context);
	struct ibv_mr *mr = end_register(pair.far, PAGE, ALL_ACCESS);

	assert_int_equal(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_PD, other, NULL, 0, 0), 0);
	assert_ptr_equal(mr->pd, other);
	assert_access_denied(pair, write_at(0, mr));
	assert_int_equal(ibv_dealloc_pd(other), EBUSY);
	assert_int_equal(ibv_rereg_mr(mr, IBV_REREG_MR_FLAGS_SUPPORTED, pair.far->pd,
				      pair.far->memory + MIB, PAGE, READ_WRITE_ACCESS),
			 0);
	assert_int_equal(ibv_dealloc_pd(other), 0);
	assert_write_lands(pair.near, write_at(MIB, mr), pair.far->memory + MIB);
}

TEST_CASE(rereg_turns_on_demand_paging_on_and_off)
{
	struct end_pair pair = PAIR();
	struct ibv_mr *mr = end_register(pair.far, PAGE, ALL_ACCESS);

	assert_int_equal(change_access(mr, ALL_ACCESS | IBV_ACCESS_ON_DEMAND), 0);
	assert_int_equal(madvise(pair.far->memory, PAGE, MADV_DONTNEED), 0);
	assert_write_lands(pair.near, write_at(0, mr), pair.far->memory);
	assert_int_equal(change_access(mr, ALL_ACCESS), 0);
	assert_int_equal(madvise(pair.far->memory, PAGE, MADV_DONTNEED), 0);
	assert_int_equal(request_post(pair.near, write_at(0, mr)), 0);
	cq_next_success(pair.near->send_cq);
	assert_zeroed(pair.far->memory, 100);
}

#define assert_rereg_fails(call, expected_errno)                                                   \
	do {                                                                                       \
		assert_int_equal(call, IBV_REREG_MR_ERR_CMD);                                      \
		assert_int_equal(errno, expected_errno);                                           \
	} while (0)

TEST_CASE(a_refused_rereg_changes_nothing)
{
	struct end_pair pair = PAIR(.access = BINDABLE_ACCESS);
	struct ibv_mw *mw = window_new(pair.far, IBV_MW_TYPE_1);
	struct ibv_mr *mr = pair.far->mr;

	assert_rereg_fails(change_access(mr, IBV_ACCESS_REMOTE_WRITE), EINVAL);
	assert_rereg_fails(change_range(mr, pair.far->memory + MEMORY_SIZE, 100), EFAULT);
	assert_rereg_fails(ibv_rereg_mr(mr, 0, NULL, NULL, 0, 0), EINVAL);
	assert_int_equal(change_range(mr, pair.far->memory, 0), IBV_REREG_MR_ERR_INPUT);
	assert_status(window_bind(pair.far, mw, range_of(pair.far, 0, 8, WINDOW_RIGHTS)),
		      IBV_WC_SUCCESS);
	assert_rereg_fails(change_access(mr, 0), EINVAL);
	assert_write_lands(pair.near, write_at(MIB, mr), pair.far->memory + MIB);
}

TEST_CASE_IF(!is_lossy() && !is_over_udp(), rereg_can_be_made_to_fail)
{
	const struct end *end = END();

	live_fault_give("fail=rereg_mr");
	assert_rereg_fails(change_access(end->mr, 0), ENOMEM);
	assert_int_equal(change_access(end->mr, 0), 0);
}

TEST_CASE(a_zero_based_region_starts_at_address_0)
{
	struct end_pair pair = PAIR();
	uint8_t *start = pair.far->memory + 1000;
	struct ibv_mr *mr =
		ibv_reg_mr(pair.far->pd, start, 200, ALL_ACCESS | IBV_ACCESS_ZERO_BASED);

	assert_non_null(mr);
	assert_access_denied(pair, write_at(1000, mr));
	pair.near->peer.memory = 0;
	assert_write_lands(pair.near, write_at(100, mr), start + 100);
	assert_int_equal(change_range(mr, start + 1, 200), 0);
	assert_write_lands(pair.near, write_at(0, mr), start + 1);
	assert_int_equal(change_access(mr, ALL_ACCESS), 0);
	assert_write_lands(pair.near, write_at((uintptr_t)start + 1, mr), start + 1);
}

static uint64_t ns_of(struct timespec time)
{
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

static uint64_t adapter_clock(struct ibv_context *context)
{
	struct ibv_values_ex values = { .comp_mask = IBV_VALUES_MASK_RAW_CLOCK };

	assert_int_equal(ibv_query_rt_values_ex(context, &values), 0);
	assert_int_equal(values.comp_mask, IBV_VALUES_MASK_RAW_CLOCK);
	return ns_of(values.raw_clock);
}

TEST_CASE(a_timestamp_lies_between_the_post_and_the_poll)
{
	struct end *near = end_prepare((struct end_options){ 0 });
	struct ibv_cq_init_attr_ex attr = {
		.cqe = 4,
		.wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP |
			    IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK,
	};
	struct ibv_cq_ex *cq = ibv_create_cq_ex(near->context, &attr);
	struct ibv_device_attr_ex device;

	assert_non_null(cq);
	assert_int_equal(ibv_query_device_ex(near->context, NULL, &device), 0);
	assert_int_equal(device.hca_core_clock, 1000000);
	assert_true(device.completion_timestamp_mask >= INT64_MAX);
	near->send_cq = ibv_cq_ex_to_cq(cq);
	end_join(end_extend(near), END(.adapter = 1));
	for (int i = 0; i < 3; i++) {
		uint64_t before = adapter_clock(near->context);
		struct timespec day;

		POST(near, IBV_WR_RDMA_WRITE, .length = 8);
		assert_int_equal(ibv_resize_cq(near->send_cq, 8 << i), 0);
		cq_start_next(cq);
		assert_in_range(ibv_wc_read_completion_ts(cq), before,
				adapter_clock(near->context));
		clock_gettime(CLOCK_REALTIME, &day);
		assert_in_range(ibv_wc_read_completion_wallclock_ns(cq), ns_of(day) - 60 * NS_PER_S,
				ns_of(day) + 60 * NS_PER_S);
		ibv_end_poll(cq);
	}
}

TEST_CASE(queues_in_a_parent_domain_use_the_regions_of_its_pd)
{
	struct end *near = end_prepare((struct end_options){ 0 });
	struct ibv_td *td = ibv_alloc_td(near->context, &(struct ibv_td_init_attr){ 0 });
	struct ibv_pd *parent = ibv_alloc_parent_domain(
		near->context, &(struct ibv_parent_domain_init_attr){ .pd = near->pd, .td = td });
	struct ibv_cq_init_attr_ex attr = { .cqe = 4,
					    .comp_mask = IBV_CQ_INIT_ATTR_MASK_PD,
					    .parent_domain = near->pd };
	struct end *far = END(.adapter = 1);

	assert_true(td && parent);
	assert_refused(ibv_create_cq_ex(near->context, &attr), EINVAL);
	attr.parent_domain = parent;
	near->send_cq = ibv_cq_ex_to_cq(ibv_create_cq_ex(near->context, &attr));
	assert_non_null(near->send_cq);
	near->pd = parent;
	end_join(end_extend(near), far);
	assert_message_arrives(near, far, 5000);
	assert_message_arrives(far, near, 5000);

	assert_int_equal(ibv_dealloc_td(td), EBUSY);
	assert_int_equal(ibv_dealloc_pd(parent), EBUSY);
	assert_int_equal(ibv_destroy_qp(near->qp), 0);
	assert_int_equal(ibv_dealloc_pd(parent), EBUSY);
	assert_int_equal(ibv_destroy_cq(near->send_cq), 0);
	assert_int_equal(ibv_dealloc_pd(parent), 0);
	assert_int_equal(ibv_dealloc_td(td), 0);
}
