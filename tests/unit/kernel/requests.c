#include "requests.h"

#include <sys/ioctl.h>
#include <unistd.h>

enum {
	BODY_LIMIT = 256
};

int send_command(int fd, uint32_t number, const void *request, size_t request_size, void *reply,
		 size_t reply_size)
{
	size_t size = sizeof(struct ib_uverbs_cmd_hdr) + request_size;
	struct {
		struct ib_uverbs_cmd_hdr header;
		uint64_t body[BODY_LIMIT / sizeof(uint64_t)];
	} command = { .header = { number, size / 4, reply_size / 4 } };

	memcpy(command.body, request, request_size);
	if (reply)
		command.body[0] = (uintptr_t)reply;
	return write(fd, &command, size) == (ssize_t)size ? 0 : errno;
}

int call_method(int fd, uint16_t object, uint16_t method, const struct ib_uverbs_attr *attrs,
		size_t count)
{
	union {
		struct ib_uverbs_ioctl_hdr header;
		uint8_t room[BODY_LIMIT];
	} call = { .room = { 0 } };

	call.header.length = sizeof(call.header) + count * sizeof(*attrs);
	call.header.object_id = object;
	call.header.method_id = method;
	call.header.num_attrs = count;
	call.header.driver_id = MOCK_DRIVER_ID;
	memcpy(call.room + sizeof(call.header), attrs, count * sizeof(*attrs));
	return ioctl(fd, RDMA_VERBS_IOCTL, &call) ? errno : 0;
}

int try_get_context(int fd, int *async_fd)
{
	struct ib_uverbs_get_context request = { 0 };
	struct ib_uverbs_get_context_resp reply = { 0 };
	int err = ASK(fd, GET_CONTEXT, request, reply);

	*async_fd = (int)reply.async_fd;
	return err;
}

struct session session_open(void)
{
	struct session session = { .fd = mock_open() };

	assert_int_equal(try_get_context(session.fd, &session.async_fd), 0);
	return session;
}

void session_close(struct session session)
{
	assert_int_equal(close(session.fd), 0);
	assert_int_equal(close(session.async_fd), 0);
}

static void close_deferred(void *session)
{
	session_close(*(struct session *)session);
}

struct session session_for_test(void)
{
	struct session *session = suite_alloc(sizeof(*session));

	*session = session_open();
	suite_defer(close_deferred, session);
	return *session;
}

int try_reg_mr(int fd, uint32_t pd, const void *start, uint64_t size, uint32_t access,
	       uint32_t *handle)
{
	struct ib_uverbs_reg_mr request = {
		.start = (uintptr_t)start,
		.length = size,
		.hca_va = (uintptr_t)start,
		.pd_handle = pd,
		.access_flags = access,
	};
	struct ib_uverbs_reg_mr_resp reply = { 0 };
	int err = ASK(fd, REG_MR, request, reply);

	*handle = reply.mr_handle;
	return err;
}

int try_create_cq(int fd, int channel, uint64_t user_handle, uint32_t *handle)
{
	struct ib_uverbs_create_cq request = {
		.user_handle = user_handle,
		.cqe = 1,
		.comp_channel = channel,
	};
	struct ib_uverbs_create_cq_resp reply = { 0 };
	int err = ASK(fd, CREATE_CQ, request, reply);

	*handle = reply.cq_handle;
	return err;
}

int try_create_qp(int fd, uint32_t pd, uint32_t cq, uint64_t user_handle, uint32_t *handle)
{
	struct ib_uverbs_create_qp request = {
		.user_handle = user_handle,
		.pd_handle = pd,
		.send_cq_handle = cq,
		.recv_cq_handle = cq,
		.qp_type = IBV_QPT_UD,
	};
	struct ib_uverbs_create_qp_resp reply = { 0 };
	int err = ASK(fd, CREATE_QP, request, reply);

	*handle = reply.qp_handle;
	return err;
}

int try_dealloc_pd(int fd, uint32_t pd)
{
	return TELL(fd, DEALLOC_PD, pd);
}

int try_destroy_cq(int fd, uint32_t cq, struct ib_uverbs_destroy_cq_resp *reported)
{
	struct ib_uverbs_destroy_cq request = { .cq_handle = cq };

	return ASK(fd, DESTROY_CQ, request, *reported);
}

int try_destroy_qp(int fd, uint32_t qp, uint32_t *reported)
{
	struct ib_uverbs_destroy_qp request = { .qp_handle = qp };

	return ASK(fd, DESTROY_QP, request, *reported);
}

uint32_t make_pd(int fd)
{
	struct ib_uverbs_alloc_pd request = { 0 };
	uint32_t handle = 0;

	assert_int_equal(ASK(fd, ALLOC_PD, request, handle), 0);
	return handle;
}

int make_channel(int fd)
{
	struct ib_uverbs_create_comp_channel request = { 0 };
	int channel = -1;

	assert_int_equal(ASK(fd, CREATE_COMP_CHANNEL, request, channel), 0);
	return channel;
}

uint32_t make_cq(int fd, int channel, uint64_t user_handle)
{
	uint32_t handle;

	assert_int_equal(try_create_cq(fd, channel, user_handle, &handle), 0);
	return handle;
}

uint32_t make_qp(int fd, uint32_t pd, uint32_t cq, uint64_t user_handle)
{
	uint32_t handle;

	assert_int_equal(try_create_qp(fd, pd, cq, user_handle, &handle), 0);
	return handle;
}
