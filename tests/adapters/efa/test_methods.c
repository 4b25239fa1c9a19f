/*
 * The driver's and the core's answers to methods that no released provider calls this way. efa_1
 * has 16-bit request ids.
 */
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "adapters/efa/support/comp_cntr.h"
#include "kernel/later_abi.h"
#include "nic/efa/abi.h"

#define NUMBER(id, value)                                                                          \
	{                                                                                          \
		.attr_id = (id), .len = sizeof(uint64_t), .data = (value)                          \
	}
#define HANDLE(id, value)                                                                          \
	{                                                                                          \
		.attr_id = (id), .data = (value)                                                   \
	}
#define BYTES(id, object)                                                                          \
	{                                                                                          \
		.attr_id = (id), .len = sizeof(object), .data = (uintptr_t) & (object)             \
	}
#define ATTRS(...)                                                                                 \
	(struct ib_uverbs_attr[]){ __VA_ARGS__ },                                                  \
		ARRAY_SIZE(((struct ib_uverbs_attr[]){ __VA_ARGS__ }))

/* Returns 0 or an errno. */
static int call(struct ibv_context *context, uint16_t object, uint16_t method,
		const struct ib_uverbs_attr *attrs, size_t count)
{
	size_t size = sizeof(struct ib_uverbs_ioctl_hdr) + count * sizeof(*attrs);
	struct ib_uverbs_ioctl_hdr *header = suite_alloc(size);

	*header = (struct ib_uverbs_ioctl_hdr){ .length = size,
						.object_id = object,
						.method_id = method,
						.num_attrs = count,
						.driver_id =
							strcmp(context->device->name, "hfi1_0") == 0
								? RDMA_DRIVER_HFI1
								: EFA_DRIVER_ID };
	memcpy(header->attrs, attrs, count * sizeof(*attrs));
	return ioctl(context->cmd_fd, RDMA_VERBS_IOCTL, header) ? errno : 0;
}

static int create_cntr(struct ibv_context *context, struct buffer_desc count,
		       struct buffer_desc errors)
{
	return call(context, OBJECT_COMP_CNTR, METHOD_COMP_CNTR_CREATE,
		    ATTRS(HANDLE(0, 0), BYTES(0x1000, count), BYTES(0x1001, errors)));
}

TEST_CASE(a_counter_needs_two_descriptors_of_8_bytes_with_no_unknown_flag)
{
	struct ibv_context *context = device_open("efa_0");
	const struct buffer_desc good = { BUFFER_ADDRESS, .optional_flags = ~0U,
					  .start = (uintptr_t)suite_alloc(8), .length = 8 };
	struct buffer_desc bad[] = { good, good, good };

	bad[0].flags = 1;
	bad[1].type = 2;
	bad[2].length = 7;
	assert_int_equal(create_cntr(context, good, good), 0);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		assert_int_equal(create_cntr(context, bad[i], good), EINVAL);
		assert_int_equal(create_cntr(context, good, bad[i]), EINVAL);
	}
	assert_int_equal(call(context, OBJECT_COMP_CNTR, METHOD_COMP_CNTR_CREATE,
			      ATTRS(HANDLE(0, 0), BYTES(0x1000, good))),
			 EINVAL);
	assert_int_equal(create_cntr(device_open("hfi1_0"), good, good), EOPNOTSUPP);
}

TEST_CASE(the_driver_reads_no_counter_and_the_core_knows_each_operation)
{
	struct end *end = EFA_END(.stay_in_reset = true);
	struct ibv_context *context = end->context;
	uint32_t cntr = ((struct comp_cntr *)cntr_create(context))->handle;
	uint32_t qp = end->qp->handle;
	uint64_t value;

	assert_int_equal(call(context, OBJECT_COMP_CNTR, METHOD_COMP_CNTR_READ,
			      ATTRS(HANDLE(0, cntr), NUMBER(1, 0), BYTES(2, value))),
			 EOPNOTSUPP);
	assert_int_equal(call(context, OBJECT_COMP_CNTR, METHOD_COMP_CNTR_MODIFY,
			      ATTRS(HANDLE(0, cntr), NUMBER(1, 2), NUMBER(2, 0), NUMBER(3, 0))),
			 EINVAL);
	assert_int_equal(call(context, UVERBS_OBJECT_QP, METHOD_QP_ATTACH_COMP_CNTR,
			      ATTRS(HANDLE(0, qp), HANDLE(1, cntr), NUMBER(2, 0x41))),
			 EINVAL);
	assert_int_equal(call(context, UVERBS_OBJECT_QP, METHOD_QP_ATTACH_COMP_CNTR,
			      ATTRS(HANDLE(0, qp), HANDLE(1, qp), NUMBER(2, 1))),
			 ENOENT);
	assert_int_equal(
		call(context, OBJECT_COMP_CNTR, METHOD_COMP_CNTR_DESTROY, ATTRS(HANDLE(0, qp))),
		ENOENT);
}

static struct efa_cq_reply cq_reply;

/* A CQ of 8 entries, with the given attributes too. */
static int create_cq(struct ibv_context *context, const struct ib_uverbs_attr *more, size_t count)
{
	const struct efa_cq_request request = { .cq_entry_size = 32, .num_sub_cqs = 1 };
	uint32_t depth = 0;
	struct ib_uverbs_attr attrs[12] = {
		HANDLE(UVERBS_ATTR_CREATE_CQ_HANDLE, 0),
		NUMBER(UVERBS_ATTR_CREATE_CQ_CQE, 8),
		NUMBER(UVERBS_ATTR_CREATE_CQ_USER_HANDLE, 0),
		NUMBER(UVERBS_ATTR_CREATE_CQ_COMP_VECTOR, 0),
		BYTES(UVERBS_ATTR_CREATE_CQ_RESP_CQE, depth),
		BYTES(UVERBS_ATTR_UHW_IN, request),
		BYTES(UVERBS_ATTR_UHW_OUT, cq_reply),
	};
	int err;

	memcpy(attrs + 7, more, count * sizeof(*more));
	err = call(context, UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_CREATE, attrs, 7 + count);
	assert_int_equal(depth, err ? 0 : 8);
	return err;
}

TEST_CASE(a_cqs_buffer_has_three_forms_that_do_not_mix)
{
	const size_t page = getpagesize();
	const struct test_dma_buf *memory = dma_buf_create(0, 2 * page);
	struct ibv_context *context = device_open("efa_0");
	const struct buffer_desc described = { BUFFER_DMA_BUF, memory->fd, .length = page };
	const struct ib_uverbs_attr parts[] = {
		NUMBER(ATTR_CQ_BUFFER_ADDRESS, (uintptr_t)memory->bytes),
		NUMBER(ATTR_CQ_BUFFER_LENGTH, page),
		HANDLE(ATTR_CQ_BUFFER_FD, memory->fd),
		NUMBER(ATTR_CQ_BUFFER_OFFSET, page),
		BYTES(ATTR_CQ_BUFFER_DESC, described),
	};

	for (unsigned set = 0; set < 1U << ARRAY_SIZE(parts); set++) {
		bool is_a_form = set == 0x03 || set == 0x0e || set == 0x10;
		struct ib_uverbs_attr chosen[ARRAY_SIZE(parts)];
		size_t count = 0;

		for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
			if (set & 1U << i)
				chosen[count++] = parts[i];
		assert_int_equal(create_cq(context, chosen, count), is_a_form || !set ? 0 : EINVAL);
		if (is_a_form)
			assert_int_equal(cq_reply.comp_mask | cq_reply.q_mmap_key |
						 cq_reply.q_mmap_size | cq_reply.db_mmap_key,
					 0);
		else if (!set)
			assert_int_equal(cq_reply.q_mmap_size, page);
	}
	assert_int_equal(
		create_cq(context, ATTRS(parts[0], NUMBER(ATTR_CQ_BUFFER_LENGTH, 2 * page))),
		EINVAL);
	assert_int_equal(create_cq(device_open("hfi1_0"), parts, 2), EPROTONOSUPPORT);
}

struct qp_request {
	struct efa_qp_request driver;
	uint64_t beyond;
	struct ib_uverbs_create_qp core;
};

static struct qp_request good_qp_request(const struct end *end)
{
	return (struct qp_request){
		.core = { .pd_handle = end->pd->handle,
			  .send_cq_handle = end->send_cq->handle,
			  .recv_cq_handle = end->recv_cq->handle,
			  .max_send_wr = 32,
			  .qp_type = IBV_QPT_DRIVER },
		.driver = { .sq_ring_size = 32 * 64 },
	};
}

static int create_qp(const struct end *end, const struct qp_request *request, size_t driver_size)
{
	struct ib_uverbs_create_qp_resp reply = { 0 };
	struct ib_uverbs_destroy_qp_resp events;
	struct ib_uverbs_destroy_qp destroy = { 0 };
	struct ib_uverbs_attr driver = BYTES(UVERBS_ATTR_UHW_IN, request->driver);
	int err;

	driver.len = driver_size;
	err = call(end->context, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE,
		   ATTRS(NUMBER(UVERBS_ATTR_WRITE_CMD, IB_USER_VERBS_CMD_CREATE_QP),
			 BYTES(UVERBS_ATTR_CORE_IN, request->core),
			 BYTES(UVERBS_ATTR_CORE_OUT, reply), driver));
	if (err)
		return err;
	destroy.qp_handle = reply.qp_handle;
	return call(end->context, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE,
		    ATTRS(NUMBER(UVERBS_ATTR_WRITE_CMD, IB_USER_VERBS_CMD_DESTROY_QP),
			  BYTES(UVERBS_ATTR_CORE_IN, destroy),
			  BYTES(UVERBS_ATTR_CORE_OUT, events)));
}

/* Each mistake comes earlier in the order than all before it, and changes the errno. */
TEST_CASE(a_qps_driver_data_is_checked_before_its_capacities_and_its_type_last)
{
	const size_t size = sizeof(struct efa_qp_request) + sizeof(uint64_t);
	struct end *end = EFA_END();
	struct qp_request request = good_qp_request(end);

	assert_int_equal(create_qp(end, &request, size), 0);
	request.driver.driver_qp_type = 1;
	assert_int_equal(create_qp(end, &request, size), EOPNOTSUPP);
	request.driver.sq_ring_size = 2 * 4096 * 64;
	assert_int_equal(create_qp(end, &request, size), EINVAL);
	request.driver = good_qp_request(end).driver;
	request.core.qp_type = IBV_QPT_RC;
	assert_int_equal(create_qp(end, &request, size), EOPNOTSUPP);
	request.core.max_send_sge = 3;
	assert_int_equal(create_qp(end, &request, size), EINVAL);
	request.driver.flags = 4;
	assert_int_equal(create_qp(end, &request, size), EOPNOTSUPP);
	request.driver.reserved[4] = 1;
	assert_int_equal(create_qp(end, &request, size), EINVAL);
	request.beyond = 1;
	assert_int_equal(create_qp(end, &request, size), EOPNOTSUPP);
	request.beyond = 0;
	request.driver.comp_mask = 1;
	assert_int_equal(create_qp(end, &request, size), EOPNOTSUPP);
	assert_int_equal(create_qp(end, &request, 12), EINVAL);
}

TEST_CASE(a_qp_can_ask_for_64_bit_ids_only_where_they_are_offered)
{
	struct end *ends[] = { EFA_END(), EFA_END(.device = "efa_1") };

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		struct qp_request request = good_qp_request(ends[i]);

		request.driver.flags = EFA_QP_WITH_64_BIT_REQ_ID;
		assert_int_equal(create_qp(ends[i], &request, sizeof(request.driver)),
				 i ? EOPNOTSUPP : 0);
	}
}

TEST_CASE(any_service_level_is_taken)
{
	struct end *end = EFA_END();
	struct qp_request request = good_qp_request(end);

	for (unsigned level = 0; level <= UINT8_MAX; level++) {
		request.driver.sl = level;
		assert_int_equal(create_qp(end, &request, sizeof(request.driver)), 0);
	}
}
