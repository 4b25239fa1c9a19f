/* The driver's answers to requests that no released provider makes. */
#include "adapters/efa/support/end.h"
#include "nic/efa/abi.h"
#include "support/raw_uverbs.h"

static int get_context(int fd, uint32_t offered, struct efa_context_reply *reply, size_t room)
{
	struct efa_context_request request = { .supported_caps = offered };

	return raw_get_context(fd, (struct driver_data){ &request, sizeof(request), reply, room });
}

TEST_CASE(a_provider_must_know_the_batch_limit_and_the_least_depth)
{
	struct ibv_context *context = device_open("efa_0");
	uint64_t refusals = device_counter(context, "alloc_ucontext_err");
	struct efa_context_reply reply;

	for (uint32_t offered = 0; offered < 3; offered++)
		assert_int_equal(get_context(raw_open(), offered, &reply, sizeof(reply)),
				 EOPNOTSUPP);
	assert_int_equal(device_counter(context, "alloc_ucontext_err"), refusals + 3);
}

TEST_CASE(offers_unknown_to_the_driver_are_tolerated)
{
	static const uint32_t offers[] = { 3, 0xff };

	for (size_t i = 0; i < ARRAY_SIZE(offers); i++) {
		struct efa_context_reply reply;

		assert_int_equal(get_context(raw_open(), offers[i], &reply, sizeof(reply)), 0);
		assert_hex((uint8_t *)&reply,
			   "00000000 03000000 0100 2000 00000400 1000 2000 5000 0000");
	}
}

TEST_CASE(a_reply_is_cut_to_the_callers_buffer)
{
	struct efa_context_reply reply = { 0 };

	assert_int_equal(get_context(raw_open(), 3, &reply, 16), 0);
	assert_int_equal(reply.max_llq_size, 262144);
}

static int create_cq(struct efa_cq_request request)
{
	struct efa_context_reply context;
	struct efa_cq_reply reply;
	int fd = raw_open();

	assert_int_equal(get_context(fd, 3, &context, sizeof(context)), 0);
	return raw_create_cq(
		fd, 64, (struct driver_data){ &request, sizeof(request), &reply, sizeof(reply) });
}

#define CREATE_CQ(entry_size, sub_cqs, ...)                                                        \
	create_cq((struct efa_cq_request){                                                         \
		.cq_entry_size = (entry_size), .num_sub_cqs = (sub_cqs), __VA_ARGS__ })

TEST_CASE(a_short_cqe_has_no_room_for_the_senders_gid)
{
	assert_int_equal(CREATE_CQ(16, 1, .flags = 0), 0);
	assert_int_equal(CREATE_CQ(16, 1, .flags = EFA_CQ_WITH_SGID), EINVAL);
	assert_int_equal(CREATE_CQ(32, 1, .flags = EFA_CQ_WITH_SGID), 0);
}

TEST_CASE(a_cq_request_must_match_the_device)
{
	assert_int_equal(CREATE_CQ(32, 2, .flags = 0), EINVAL);
	assert_int_equal(CREATE_CQ(64, 1, .flags = 0), EINVAL);
	assert_int_equal(CREATE_CQ(32, 1, .comp_mask = 1), EOPNOTSUPP);
	assert_int_equal(CREATE_CQ(32, 1, .reserved[4] = 1), EINVAL);
	assert_int_equal(CREATE_CQ(32, 1, .flags = 0x80), 0);
}
