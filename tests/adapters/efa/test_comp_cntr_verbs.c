/* Making, changing and attaching completion counters. efa_1 has none. */
#include <sys/mman.h>
#include <unistd.h>

#include "adapters/efa/support/comp_cntr.h"
#include "adapters/efa/support/requests.h"
#include "support/live_fault.h"

enum {
	MAX_COUNTERS = 512,
	MAX_VALUE = 0x7fffffff,
	OWN_COUNT = EFADV_COMP_CNTR_INIT_WITH_COMP_EXTERNAL_MEM,
	OWN_ERRORS = EFADV_COMP_CNTR_INIT_WITH_ERR_EXTERNAL_MEM,
};

#define CREATE(context, ...) cntr_try_create(context, (struct comp_cntr_init_attr){ __VA_ARGS__ })
#define CREATE_DIRECT(context, ...)                                                                \
	cntr_try_create_direct(context, (struct efadv_comp_cntr_init_attr){ __VA_ARGS__ })

static int query_caps(struct ibv_context *context, struct comp_cntr_caps *caps)
{
	return _ibv_query_comp_cntr_caps(context, (void *)caps, sizeof(*caps));
}

static struct efadv_memory_location in_dma_buf(const struct test_dma_buf *memory, bool has_pointer)
{
	return (struct efadv_memory_location){ .ptr = has_pointer ? memory->bytes : NULL,
					       .dmabuf = { .offset = memory->offset,
							   .fd = memory->fd },
					       .type = EFADV_MEMORY_LOCATION_DMABUF };
}

TEST_CASE(the_device_reports_its_limits_and_operations)
{
	struct ibv_context *context = device_open("efa_0");
	struct comp_cntr_caps caps;

	assert_int_equal(query_caps(context, &caps), 0);
	assert_int_equal(caps.max_counters, MAX_COUNTERS);
	assert_int_equal(caps.max_value, MAX_VALUE);
	assert_int_equal(caps.supported_qp_attach_ops, 0x3f);
	assert_int_equal(_ibv_query_comp_cntr_caps(context, (void *)&caps, 8), EINVAL);
}

TEST_CASE(an_adapter_without_them_refuses)
{
	static const char *const devices[] = { "efa_1", "mana_0" };
	struct comp_cntr_caps caps;

	assert_int_equal(efa_attributes(device_open("efa_1")).device_caps,
			 known_capabilities() & ~EFADV_DEVICE_ATTR_CAPS_COMP_CNTR);
	for (size_t i = 0; i < ARRAY_SIZE(devices); i++) {
		struct ibv_context *context = device_open(devices[i]);

		assert_int_equal(query_caps(context, &caps), EOPNOTSUPP);
		assert_refused(CREATE(context, 0), EOPNOTSUPP);
		assert_refused(CREATE_DIRECT(context, 0), EOPNOTSUPP);
	}
}

TEST_CASE(only_requests_are_counted_and_only_in_known_kinds_of_memory)
{
	struct ibv_context *context = device_open("efa_0");
	struct efadv_comp_cntr_init_attr efa = { 0 };
	struct comp_cntr_init_attr core = { 0 };

	assert_refused(CREATE(context, .type = COMP_CNTR_TYPE_BYTES), EOPNOTSUPP);
	assert_refused(CREATE(context, .comp_mask = 1), EOPNOTSUPP);
	assert_refused(CREATE(context, .flags = 1), EOPNOTSUPP);
	assert_refused(CREATE_DIRECT(context, .comp_mask = 1), EOPNOTSUPP);
	assert_refused(CREATE_DIRECT(context, .flags = 4), EOPNOTSUPP);
	assert_refused(CREATE_DIRECT(context, .comp_cntr_ext_mem.type = 2), EOPNOTSUPP);
	assert_refused(CREATE_DIRECT(context, .err_cntr_ext_mem.type = 2), EOPNOTSUPP);
	assert_refused(efadv_create_comp_cntr(context, (void *)&core, &efa, 16), EINVAL);
}

TEST_CASE(each_count_is_set_and_increased_by_itself_and_wraps)
{
	struct ibv_comp_cntr *cntr = cntr_create(device_open("efa_0"));

	assert_int_equal(ibv_set_comp_cntr(cntr, 40), 0);
	assert_int_equal(ibv_inc_comp_cntr(cntr, 2), 0);
	assert_int_equal(cntr_errors(cntr), 0);
	assert_int_equal(ibv_set_err_comp_cntr(cntr, MAX_VALUE), 0);
	assert_int_equal(cntr_errors(cntr), MAX_VALUE);
	assert_int_equal(ibv_inc_err_comp_cntr(cntr, 1), 0);
	assert_int_equal(cntr_errors(cntr), 0);
	assert_int_equal(cntr_count(cntr), 42);
	assert_int_equal(ibv_destroy_comp_cntr(cntr), 0);
}

TEST_CASE(counts_lie_in_the_callers_memory_or_in_a_dma_buf)
{
	struct end_pair pair = EFA_PAIR(.stay_in_reset = true);
	const struct test_dma_buf *memory = dma_buf_create(5000, 8);
	volatile uint64_t *words = suite_alloc(3 * sizeof(*words));
	struct ibv_comp_cntr *cntr =
		CREATE_DIRECT(pair.near->context, .flags = OWN_COUNT | OWN_ERRORS,
			      .comp_cntr_ext_mem.ptr = (uint8_t *)&words[1],
			      .err_cntr_ext_mem = in_dma_buf(memory, true));

	assert_non_null(cntr);
	assert_int_equal(cntr_attach(pair.near->qp, cntr, COMP_CNTR_OP_READ), 0);
	pair_start(pair);
	POST(pair.near, IBV_WR_RDMA_READ, .length = 8);
	POST(pair.near, IBV_WR_RDMA_READ, .length = 8);
	POST(pair.near, IBV_WR_RDMA_READ, .length = 8, .remote_offset = EFA_MEMORY_SIZE);
	wait_until(words[1] == 2 && *(volatile uint64_t *)memory->bytes == 1);
	assert_int_equal(words[0] | words[2], 0);
	assert_zeroed(memory->bytes - memory->offset, memory->offset);
	assert_int_equal(cntr_count(cntr), 2);
	assert_int_equal(cntr_errors(cntr), 1);
}

TEST_CASE(a_count_with_no_pointer_is_stored_but_cannot_be_read)
{
	const struct test_dma_buf *memory = dma_buf_create(0, 8);
	struct ibv_comp_cntr *cntr = CREATE_DIRECT(device_open("efa_0"), .flags = OWN_COUNT,
						   .comp_cntr_ext_mem = in_dma_buf(memory, false));
	uint64_t value;

	assert_non_null(cntr);
	assert_int_equal(ibv_inc_comp_cntr(cntr, 0x0102), 0);
	assert_hex(memory->bytes, "0201 0000 0000 0000");
	assert_int_equal(ibv_read_comp_cntr(cntr, &value), EOPNOTSUPP);
	assert_int_equal(cntr_errors(cntr), 0);
}

TEST_CASE(a_count_needs_aligned_memory_that_exists)
{
	struct ibv_context *context = device_open("efa_0");
	struct efadv_memory_location closed = { .dmabuf.fd = -1,
						.type = EFADV_MEMORY_LOCATION_DMABUF };
	uint8_t *bytes = suite_alloc(16);

	assert_refused(
		CREATE_DIRECT(context, .flags = OWN_COUNT, .comp_cntr_ext_mem.ptr = bytes + 4),
		EINVAL);
	assert_refused(CREATE_DIRECT(context, .flags = OWN_ERRORS), EFAULT);
	assert_refused(CREATE_DIRECT(context, .flags = OWN_COUNT, .comp_cntr_ext_mem = closed),
		       EBADF);
	assert_refused(CREATE_DIRECT(context, .flags = OWN_COUNT,
				     .comp_cntr_ext_mem = in_dma_buf(dma_buf_create(4, 8), true)),
		       EINVAL);
	assert_refused(CREATE_DIRECT(context, .flags = OWN_COUNT,
				     .comp_cntr_ext_mem = in_dma_buf(dma_buf_create(8, 4), true)),
		       EINVAL);
}

TEST_CASE(a_count_keeps_its_page_as_an_mr_does)
{
	const int kind = MAP_PRIVATE | MAP_ANONYMOUS;
	size_t size = getpagesize();
	uint64_t *page = mmap(NULL, size, PROT_READ | PROT_WRITE, kind, -1, 0);
	struct ibv_comp_cntr *cntr = CREATE_DIRECT(device_open("efa_0"), .flags = OWN_COUNT,
						   .comp_cntr_ext_mem.ptr = (uint8_t *)page);

	assert_non_null(cntr);
	assert_int_equal(mprotect(page, size, PROT_READ), 0);
	assert_int_equal(ibv_inc_comp_cntr(cntr, 3), 0);
	assert_int_equal(*page, 3);
	assert_ptr_equal(mmap(page, size, PROT_READ | PROT_WRITE, kind | MAP_FIXED, -1, 0), page);
	assert_int_equal(ibv_inc_comp_cntr(cntr, 1), 0);
	assert_int_equal(*page, 0);
	assert_int_equal(ibv_destroy_comp_cntr(cntr), 0);
	munmap(page, size);
}

static void count_in_child(void *cntr)
{
	assert_int_equal(ibv_inc_comp_cntr(cntr, 1), 0);
	assert_int_equal(cntr_count(cntr), 8);
	assert_int_equal(ibv_destroy_comp_cntr(cntr), 0);
}

TEST_CASE(a_forked_child_has_its_own_copy_of_a_counter)
{
	struct ibv_comp_cntr *cntr = cntr_create(device_open("efa_0"));

	assert_int_equal(ibv_set_comp_cntr(cntr, 7), 0);
	assert_int_equal(child_wait(child_fork(count_in_child, cntr)), 0);
	assert_int_equal(cntr_count(cntr), 7);
}

TEST_CASE(an_operation_gets_one_counter_before_the_qp_is_ready)
{
	struct end *end = EFA_END(.stay_in_reset = true);
	struct ibv_comp_cntr *cntr = cntr_add(end, COMP_CNTR_OP_SEND | COMP_CNTR_OP_READ);
	struct ibv_comp_cntr *other = cntr_create(end->context);

	assert_int_equal(cntr_attach(end->qp, other, 0), EINVAL);
	assert_int_equal(cntr_attach(end->qp, other, 0x40), EINVAL);
	assert_int_equal(cntr_attach(end->qp, other, COMP_CNTR_OP_READ | COMP_CNTR_OP_RECV), EBUSY);
	end_advance(end, IBV_QPS_INIT);
	/* libibverbs drops the bits that it does not know. */
	assert_int_equal(cntr_attach(end->qp, cntr, COMP_CNTR_OP_RECV | 0x40), 0);
	end_advance(end, IBV_QPS_RTR);
	assert_int_equal(cntr_attach(end->qp, other, COMP_CNTR_OP_WRITE), EINVAL);
	assert_int_equal(ibv_destroy_comp_cntr(other), 0);
}

TEST_CASE(only_destroying_the_qp_detaches_a_counter)
{
	struct end *end = EFA_END(.stay_in_reset = true);
	struct ibv_comp_cntr *cntr = cntr_create(end->context);

	for (uint32_t op = 1; op & COMP_CNTR_ALL_OPS; op <<= 1)
		assert_int_equal(cntr_attach(end->qp, cntr, op), 0);
	end_advance(end, IBV_QPS_RTS);
	assert_int_equal(qp_move(end->qp, IBV_QPS_RESET), 0);
	assert_int_equal(ibv_destroy_comp_cntr(cntr), EBUSY);
	end_destroy_qp(end);
	assert_int_equal(ibv_destroy_comp_cntr(cntr), 0);
}

TEST_CASE(closing_the_device_frees_a_qp_before_its_newer_counter)
{
	struct end *end = EFA_END();
	struct qp_description description = qp_describe(end, OPTIONS());
	struct ibv_context *context = ibv_open_device(end->context->device);
	struct ibv_qp *qp;

	description.core.pd = ibv_alloc_pd(context);
	description.core.send_cq = description.core.recv_cq =
		ibv_create_cq(context, 8, NULL, NULL, 0);
	qp = efadv_create_qp_ex(context, &description.core, &description.efa,
				sizeof(description.efa));
	assert_non_null(qp);
	assert_int_equal(cntr_attach(qp, cntr_create(context), COMP_CNTR_ALL_OPS), 0);
	assert_int_equal(ibv_close_device(context), 0);
	for (int i = 0; i < MAX_COUNTERS; i++)
		cntr_create(end->context);
}

static void expect_no_room(void *unused)
{
	(void)unused;
	assert_refused(CREATE(device_open("efa_0"), 0), ENOMEM);
}

TEST_CASE(the_hosts_processes_share_the_limit)
{
	struct ibv_context *context = device_open("efa_0");
	struct ibv_comp_cntr *last = NULL;

	for (int i = 0; i < MAX_COUNTERS; i++)
		last = cntr_create(context);
	assert_refused(CREATE(context, 0), ENOMEM);
	assert_int_equal(child_wait(child_fork(expect_no_room, NULL)), 0);
	assert_int_equal(ibv_destroy_comp_cntr(last), 0);
	cntr_create(context);
}

TEST_CASE(a_fault_can_fail_each_verb)
{
	struct end *end = EFA_END(.stay_in_reset = true);
	struct ibv_comp_cntr *cntr = cntr_create(end->context);
	struct comp_cntr_caps caps;

	live_fault_give("fail=query_comp_cntr_caps,errno=EIO fail=create_comp_cntr "
			"fail=set_comp_cntr,errno=EINVAL");
	live_fault_give("fail=inc_comp_cntr,errno=EAGAIN fail=qp_attach_comp_cntr,errno=EPERM "
			"fail=destroy_comp_cntr,errno=EBUSY");
	assert_int_equal(query_caps(end->context, &caps), EIO);
	assert_refused(CREATE(end->context, 0), ENOMEM);
	assert_int_equal(ibv_set_err_comp_cntr(cntr, 1), EINVAL);
	assert_int_equal(ibv_inc_comp_cntr(cntr, 1), EAGAIN);
	assert_int_equal(cntr_attach(end->qp, cntr, COMP_CNTR_OP_SEND), EPERM);
	assert_int_equal(ibv_destroy_comp_cntr(cntr), EBUSY);
	assert_int_equal(cntr_count(cntr) + cntr_errors(cntr), 0);
}

TEST_CASE(each_count_is_a_page_of_locked_memory)
{
	struct ibv_context *context = device_open("efa_0");
	char fault[32];

	snprintf(fault, sizeof(fault), "memlock=%d", 3 * getpagesize());
	live_fault_give(fault);
	cntr_create(context);
	assert_refused(CREATE(context, 0), ENOMEM);
}
