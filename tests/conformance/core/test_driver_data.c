/* The checks of driver data that EFA and MANA take from Linux's core, shown on create_cq. */
#include "conformance/core/method.h"
#include "nic/efa/abi.h"
#include "nic/mana/abi.h"

enum {
	CQ_DEPTH = 64,
	EFA_CQE_SIZE = 32,
	ROOM = 96, /* more than either driver's request or reply */
	UNKNOWN_BIT = 0x80,
};

struct cq_call {
	int fd;
	union {
		struct efa_cq_request efa;
		struct mana_cq_request mana;
		uint8_t bytes[ROOM];
	} request;
	size_t request_size;
	size_t comp_mask_offset;
	uint8_t reply[ROOM];
	size_t known_reply_size;
};

/* A call that would succeed. */
static struct cq_call *prepare(void)
{
	struct cq_call *call = suite_alloc(sizeof(*call));
	struct end *end = END();

	call->fd = end->context->cmd_fd;
	if (adapter_is("efa")) {
		call->request.efa.cq_entry_size = EFA_CQE_SIZE;
		call->request.efa.num_sub_cqs = 1;
		call->request_size = sizeof(call->request.efa);
		call->known_reply_size = sizeof(struct efa_cq_reply);
	} else {
		call->request.mana.buffer = (uintptr_t)end->memory;
		call->request_size = sizeof(call->request.mana);
		call->comp_mask_offset = sizeof(call->request.mana.buffer);
		call->known_reply_size = sizeof(struct mana_cq_reply);
	}
	return call;
}

/* Through INVOKE_WRITE, where driver data can have any size and the reply's buffer is our own. */
static int create_cq(struct cq_call *call)
{
	struct ib_uverbs_create_cq_resp reply;
	struct ib_uverbs_create_cq request = { .cqe = CQ_DEPTH, .comp_channel = -1 };
	struct ib_uverbs_attr attrs[] = {
		BYTES(UVERBS_ATTR_UHW_IN, call->request),
		VALUE(UVERBS_ATTR_WRITE_CMD, IB_USER_VERBS_CMD_CREATE_CQ),
		BYTES(UVERBS_ATTR_CORE_IN, request),
		BYTES(UVERBS_ATTR_CORE_OUT, reply),
		BYTES(UVERBS_ATTR_UHW_OUT, call->reply),
	};

	attrs[0].len = (uint16_t)call->request_size;
	if (call->request_size <= sizeof(attrs[0].data))
		memcpy(&attrs[0].data, &call->request, sizeof(attrs[0].data));
	return CALL(call->fd, DEVICE, UVERBS_METHOD_INVOKE_WRITE, attrs);
}

TEST_CASE(too_short_a_request_is_invalid)
{
	struct cq_call *call = prepare();

	call->request_size = sizeof(uint32_t);
	assert_int_equal(create_cq(call), EINVAL);
}

TEST_CASE(a_longer_request_may_have_only_zeros_beyond_the_known_bytes)
{
	struct cq_call *call = prepare();

	call->request_size = ROOM;
	assert_int_equal(create_cq(call), 0);
	call->request.bytes[ROOM - 1] = 1;
	assert_int_equal(create_cq(call), EOPNOTSUPP);
}

TEST_CASE(an_unknown_bit_of_comp_mask_is_not_supported)
{
	struct cq_call *call = prepare();

	call->request.bytes[call->comp_mask_offset] = UNKNOWN_BIT;
	assert_int_equal(create_cq(call), EOPNOTSUPP);
}

TEST_CASE(the_unused_end_of_a_reply_is_zeroed)
{
	struct cq_call *call = prepare();

	memset(call->reply, 0xff, ROOM);
	assert_int_equal(create_cq(call), 0);
	assert_zeroed(call->reply + call->known_reply_size, ROOM - call->known_reply_size);
}

TEST_CASE_IF(adapter_is("mana"), the_room_for_a_reply_is_zeroed_if_there_is_none)
{
	struct end *end = END();
	struct ib_uverbs_reg_mr request = { .start = (uintptr_t)end->memory,
					    .length = 1,
					    .pd_handle = end->pd->handle };
	struct ib_uverbs_reg_mr_resp reply;
	uint8_t room[ROOM];
	struct ib_uverbs_attr attrs[] = {
		VALUE(UVERBS_ATTR_WRITE_CMD, IB_USER_VERBS_CMD_REG_MR),
		BYTES(UVERBS_ATTR_CORE_IN, request),
		BYTES(UVERBS_ATTR_CORE_OUT, reply),
		BYTES(UVERBS_ATTR_UHW_OUT, room),
	};

	memset(room, 0xff, ROOM);
	assert_int_equal(CALL(end->context->cmd_fd, DEVICE, UVERBS_METHOD_INVOKE_WRITE, attrs), 0);
	assert_zeroed(room, ROOM);
}
