/* How commands and methods are framed, and what becomes of malformed ones. */
#include <rdma/ib_user_ioctl_cmds.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "requests.h"
#include "util/random.h"

#define UNMAPPED 16 /* in the page that nobody can map */
#define VALUE(id, value)                                                                           \
	{                                                                                          \
		.attr_id = (id), .len = 8, .flags = UVERBS_ATTR_F_MANDATORY, .data = (value)       \
	}
#define POINTER(id, object)                                                                        \
	{                                                                                          \
		.attr_id = (id), .len = sizeof(object), .data = (uintptr_t)(&(object))             \
	}

struct extended_query {
	struct ib_uverbs_cmd_hdr header;
	struct ib_uverbs_ex_cmd_hdr extension;
	struct ib_uverbs_ex_query_device request;
	uint64_t newer_field;
};

static struct extended_query extended_query(void *reply, size_t reply_size)
{
	return (struct extended_query){
		.header = { IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_QUERY_DEVICE, 2,
			    reply_size / 8 },
		.extension.response = (uintptr_t)reply,
	};
}

static int invoke_write(int fd, const struct ib_uverbs_attr *attrs, size_t count)
{
	return call_method(fd, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE, attrs, count);
}

static void write_carries_the_drivers_parts_after_the_cores(NO_STATE)
{
	int fd = session_for_test().fd;
	const uint64_t request[] = { 0, 0x1122334455667788 };
	uint32_t reply[] = { 0, 0, 0, 0xeeeeeeee };

	assert_int_equal(ASK(fd, ALLOC_PD, request, reply), 0);
	assert_memory_equal(&reply[1], &request[1], sizeof(request[1]));
	assert_int_equal(reply[3], 0xeeeeeeee);
	assert_int_equal(try_dealloc_pd(fd, reply[0]), 0);
}

static void ioctl_carries_short_input_in_the_attribute(NO_STATE)
{
	int fd = session_for_test().fd;
	uint64_t echo = 0;
	uint32_t pd = 0;
	const struct ib_uverbs_attr attrs[] = {
		VALUE(UVERBS_ATTR_WRITE_CMD, IB_USER_VERBS_CMD_ALLOC_PD),
		VALUE(UVERBS_ATTR_CORE_IN, 0),
		VALUE(UVERBS_ATTR_UHW_IN, 0xfeed),
		POINTER(UVERBS_ATTR_CORE_OUT, pd),
		POINTER(UVERBS_ATTR_UHW_OUT, echo),
	};

	assert_int_equal(invoke_write(fd, attrs, ARRAY_SIZE(attrs)), 0);
	assert_int_equal(echo, 0xfeed);
	assert_int_equal(try_dealloc_pd(fd, pd), 0);
}

static void an_extended_reply_is_cut_to_an_older_programs_buffer(NO_STATE)
{
	const size_t old_size = offsetof(struct ib_uverbs_ex_query_device_resp, odp_caps);
	struct ib_uverbs_ex_query_device_resp reply = { .odp_caps.general_caps = 5 };
	struct extended_query query = extended_query(&reply, old_size);

	assert_int_equal(write(session_for_test().fd, &query, sizeof(query)), sizeof(query));
	assert_int_equal(reply.base.max_qp, MOCK_MAX_QP);
	assert_int_equal(reply.base.phys_port_cnt, 1);
	assert_int_equal(reply.response_length, old_size);
	assert_int_equal(reply.odp_caps.general_caps, 5);
}

static void malformed_extended_commands_are_refused(NO_STATE)
{
	int fd = session_for_test().fd;
	struct ib_uverbs_ex_query_device_resp reply;
	const struct extended_query good = extended_query(&reply, sizeof(reply));
	struct extended_query query = good;

	query.newer_field = 1;
	assert_fails(write(fd, &query, sizeof(query)), EOPNOTSUPP);
	query = good;
	query.request.comp_mask = 1;
	assert_fails(write(fd, &query, sizeof(query)), EINVAL);
	query = good;
	query.extension.cmd_hdr_reserved = 1;
	assert_fails(write(fd, &query, sizeof(query)), EINVAL);
	query = extended_query(NULL, sizeof(reply));
	assert_fails(write(fd, &query, sizeof(query)), EINVAL);
	query = extended_query(&reply, 8);
	assert_fails(write(fd, &query, sizeof(query)), ENOSPC);
	for (size_t size = 0; size < sizeof(good); size++)
		assert_fails(write(fd, &good, size), EINVAL);
}

static void short_requests_and_replies_are_refused(NO_STATE)
{
	int fd = session_for_test().fd;
	uint64_t too_short = 0;
	struct ib_uverbs_reg_mr request = { 0 };
	struct ib_uverbs_reg_mr_resp reply;

	assert_int_equal(ASK(fd, REG_MR, too_short, reply), ENOSPC);
	assert_int_equal(ASK(fd, REG_MR, request, too_short), ENOSPC);
}

static void a_bad_address_gives_efault_and_makes_nothing(NO_STATE)
{
	static const uint32_t read_only = 1;
	int fd = session_for_test().fd;
	uint64_t request = 0;
	void *volatile unmapped = pointer_from(UNMAPPED);

	assert_fails(write(fd, unmapped, 16), EFAULT);
	assert_fails(ioctl(fd, RDMA_VERBS_IOCTL, unmapped), EFAULT);
	assert_int_equal(send_command(fd, IB_USER_VERBS_CMD_ALLOC_PD, &request, 8, unmapped, 4),
			 EFAULT);
	assert_int_equal(
		send_command(fd, IB_USER_VERBS_CMD_ALLOC_PD, &request, 8, (void *)&read_only, 4),
		EFAULT);
	assert_int_equal(mock.live_objects, 0);
}

static void what_is_not_modelled_says_so(NO_STATE)
{
	int fd = session_for_test().fd;
	struct ib_uverbs_query_port request = { .port_num = 1 };
	struct ib_uverbs_query_port_resp reply;

	assert_int_equal(ASK(fd, OPEN_XRCD, request, reply), EOPNOTSUPP);
	assert_int_equal(ASK(fd, QUERY_PORT, request, reply), EOPNOTSUPP); /* by this driver */
	assert_int_equal(send_command(fd, 200, &request, 8, NULL, 0), EOPNOTSUPP);
	assert_int_equal(send_command(fd, 0x100, &request, 8, NULL, 0), EINVAL);
	assert_fails(ioctl(fd, TIOCGWINSZ, &reply), ENOTTY);
}

static void a_context_comes_first_and_only_once(NO_STATE)
{
	struct session session = { .fd = mock_open() };
	int second_async_fd;

	assert_int_equal(try_dealloc_pd(session.fd, 0), EINVAL);
	assert_int_equal(try_get_context(session.fd, &session.async_fd), 0);
	assert_int_equal(try_get_context(session.fd, &second_async_fd), EINVAL);
	session_close(session);
}

static void libibverbs_is_told_to_fall_back_to_commands(NO_STATE)
{
	int fd = session_for_test().fd;
	const struct ib_uverbs_attr attrs[] = {
		VALUE(UVERBS_ATTR_WRITE_CMD, IB_USER_VERBS_CMD_QUERY_DEVICE),
		VALUE(0x77, 0),
	};

	assert_int_equal(invoke_write(fd, attrs, 1), ENOSPC); /* its probe for INVOKE_WRITE */
	assert_int_equal(invoke_write(fd, attrs, 2), EPROTONOSUPPORT);
	assert_int_equal(call_method(fd, UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_CREATE, attrs, 0),
			 EPROTONOSUPPORT);
}

static void malformed_methods_are_refused(NO_STATE)
{
	int fd = session_for_test().fd;
	struct ib_uverbs_ioctl_hdr overlong = { .length = sizeof(overlong), .num_attrs = 1 };
	const struct ib_uverbs_attr twice[] = {
		VALUE(UVERBS_ATTR_WRITE_CMD, 1),
		VALUE(UVERBS_ATTR_WRITE_CMD, 1),
	};

	assert_fails(ioctl(fd, RDMA_VERBS_IOCTL, &overlong), EINVAL);
	assert_int_equal(invoke_write(fd, twice, 0), EINVAL);
	assert_int_equal(invoke_write(fd, twice, 2), EINVAL);
}

static void port_speed_is_a_method(NO_STATE)
{
	const uint16_t query_port_speed = 7;
	int fd = session_for_test().fd;
	uint64_t speed = 0;
	struct ib_uverbs_attr attrs[] = { VALUE(0, 1), POINTER(1, speed) };

	assert_int_equal(call_method(fd, UVERBS_OBJECT_DEVICE, query_port_speed, attrs, 2), 0);
	assert_int_equal(speed, MOCK_PORT_SPEED);
	attrs[0].data = 2;
	assert_int_equal(call_method(fd, UVERBS_OBJECT_DEVICE, query_port_speed, attrs, 2), EINVAL);
}

static void a_driver_has_methods_on_its_regions(NO_STATE)
{
	int fd = session_for_test().fd;
	uint16_t length[2] = { 0, 0xeeee };
	struct ib_uverbs_attr attrs[] = { VALUE(0x1000, 0),
					  POINTER(MOCK_MR_LENGTH_ATTR, length[0]) };
	uint32_t mr;

	assert_int_equal(try_reg_mr(fd, make_pd(fd), length, 3, 0, &mr), 0);
	attrs[0].data = mr;
	assert_int_equal(call_method(fd, UVERBS_OBJECT_MR, MOCK_MR_METHOD, attrs, 2), 0);
	assert_int_equal(length[0], 3);
	assert_int_equal(length[1], 0xeeee);
	assert_int_equal(call_method(fd, UVERBS_OBJECT_MR, MOCK_MR_METHOD + 1, attrs, 2),
			 EPROTONOSUPPORT);
	attrs[0].data = mr + 1;
	assert_int_equal(call_method(fd, UVERBS_OBJECT_MR, MOCK_MR_METHOD, attrs, 2), ENOENT);
}

/* Fields are mostly small, so that many of them are valid handles, types and sizes. */
static void random_commands_leave_nothing_behind(NO_STATE)
{
	int descriptors = count_descriptors();
	struct session session = session_open();
	struct random random = { 1 };
	int accepted = 0;

	for (int round = 0; round < 20000; round++) {
		uint32_t number = random_next(&random) % (IB_USER_VERBS_CMD_DESTROY_QP + 1);
		uint32_t request[32];
		uint32_t reply[64];
		int err;

		for (size_t i = 0; i < ARRAY_SIZE(request); i++)
			request[i] = random_next(&random) % (random_next(&random) % 2 ? 2 : 64);
		err = send_command(session.fd, number, request, random_next(&random) % 33 * 4,
				   random_next(&random) % 4 ? reply : NULL,
				   random_next(&random) % 65 * 4);
		accepted += !err;
		if (!err && number == IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL)
			close((int)reply[0]);
	}
	assert_in_range(accepted, 100, 10000);
	session_close(session);
	assert_int_equal(mock.live_objects, 0);
	assert_int_equal(count_descriptors(), descriptors);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(write_carries_the_drivers_parts_after_the_cores),
		TEST(ioctl_carries_short_input_in_the_attribute),
		TEST(an_extended_reply_is_cut_to_an_older_programs_buffer),
		TEST(malformed_extended_commands_are_refused),
		TEST(short_requests_and_replies_are_refused),
		TEST(a_bad_address_gives_efault_and_makes_nothing),
		TEST(what_is_not_modelled_says_so),
		TEST(a_context_comes_first_and_only_once),
		TEST(libibverbs_is_told_to_fall_back_to_commands),
		TEST(malformed_methods_are_refused),
		TEST(port_speed_is_a_method),
		TEST(a_driver_has_methods_on_its_regions),
		TEST(random_commands_leave_nothing_behind),
	};

	return RUN_ON_MOCK(tests);
}
