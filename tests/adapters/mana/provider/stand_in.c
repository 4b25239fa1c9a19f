#include "adapters/mana/provider/stand_in.h"

#include <dlfcn.h>
#include <errno.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>

#include "util/bits.h"

#define EXTENDED_CREATE_CQ (IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_CREATE_CQ)

enum {
	UNKNOWN_HANDLE = 0x7fffffff /* which the traps ignore */
};

struct stand_in stand_in;

static struct ib_uverbs_attr *find_attr(struct ib_uverbs_ioctl_hdr *call, uint16_t id)
{
	static struct ib_uverbs_attr absent;

	for (unsigned i = 0; i < call->num_attrs; i++)
		if (call->attrs[i].attr_id == id)
			return &call->attrs[i];
	return &absent;
}

static void take(struct ib_uverbs_ioctl_hdr *call, uint16_t id, void *request, size_t size)
{
	const struct ib_uverbs_attr *attr = find_attr(call, id);

	memset(request, 0, size);
	memcpy(request, attr->len > sizeof(attr->data) ? pointer_from(attr->data) : &attr->data,
	       MIN_OF(size, attr->len));
}

static void give(struct ib_uverbs_ioctl_hdr *call, uint16_t id, const void *reply, size_t size)
{
	const struct ib_uverbs_attr *attr = find_attr(call, id);

	if (attr->len)
		memcpy(pointer_from(attr->data), reply, MIN_OF(size, attr->len));
}

static void create_cq(struct ib_uverbs_ioctl_hdr *call)
{
	struct ib_uverbs_create_cq request;
	struct ib_uverbs_create_cq_resp reply = { .cq_handle = UNKNOWN_HANDLE };
	struct mana_cq_reply id = { .id = stand_in.cq_id };

	/* The extended command starts as the plain one does, without the reply's address. */
	if (find_attr(call, UVERBS_ATTR_WRITE_CMD)->data == EXTENDED_CREATE_CQ)
		take(call, UVERBS_ATTR_CORE_IN, (uint8_t *)&request + sizeof(request.response),
		     sizeof(request) - sizeof(request.response));
	else
		take(call, UVERBS_ATTR_CORE_IN, &request, sizeof(request));
	take(call, UVERBS_ATTR_UHW_IN, &stand_in.cq, sizeof(stand_in.cq));
	stand_in.cq_depth = reply.cqe = request.cqe;
	give(call, UVERBS_ATTR_CORE_OUT, &reply, sizeof(reply));
	if (stand_in.cq.flags & MANA_CQ_RNIC)
		give(call, UVERBS_ATTR_UHW_OUT, &id, sizeof(id));
	stand_in.live_objects++;
}

static void create_qp(struct ib_uverbs_ioctl_hdr *call)
{
	struct ib_uverbs_create_qp request;
	struct ib_uverbs_create_qp_resp reply = { .qp_handle = UNKNOWN_HANDLE };

	take(call, UVERBS_ATTR_CORE_IN, &request, sizeof(request));
	take(call, UVERBS_ATTR_UHW_IN, &stand_in.qp, sizeof(stand_in.qp));
	reply.max_send_wr = request.max_send_wr;
	reply.max_recv_wr = request.max_recv_wr;
	reply.max_send_sge = request.max_send_sge;
	reply.max_recv_sge = request.max_recv_sge;
	give(call, UVERBS_ATTR_CORE_OUT, &reply, sizeof(reply));
	give(call, UVERBS_ATTR_UHW_OUT, &stand_in.qp_ids, sizeof(stand_in.qp_ids));
	stand_in.live_objects++;
}

static void modify_qp(struct ib_uverbs_ioctl_hdr *call)
{
	take(call, UVERBS_ATTR_CORE_IN, &stand_in.modify, sizeof(stand_in.modify));
	stand_in.modifies++;
}

static void destroy(struct ib_uverbs_ioctl_hdr *call)
{
	static const struct ib_uverbs_destroy_cq_resp no_events;

	give(call, UVERBS_ATTR_CORE_OUT, &no_events, sizeof(no_events));
	stand_in.live_objects--;
}

typedef void (*answer)(struct ib_uverbs_ioctl_hdr *call);

static answer answer_for(struct ib_uverbs_ioctl_hdr *call)
{
	static const answer answers[] = {
		[IB_USER_VERBS_CMD_CREATE_CQ] = create_cq, [IB_USER_VERBS_CMD_DESTROY_CQ] = destroy,
		[IB_USER_VERBS_CMD_CREATE_QP] = create_qp, [IB_USER_VERBS_CMD_DESTROY_QP] = destroy,
		[IB_USER_VERBS_CMD_MODIFY_QP] = modify_qp,
	};
	uint32_t number = find_attr(call, UVERBS_ATTR_WRITE_CMD)->data;

	if (number == EXTENDED_CREATE_CQ)
		number = IB_USER_VERBS_CMD_CREATE_CQ;
	if (call->driver_id != MANA_DRIVER_ID || call->object_id != UVERBS_OBJECT_DEVICE ||
	    call->method_id != UVERBS_METHOD_INVOKE_WRITE || number >= ARRAY_SIZE(answers))
		return NULL;
	return answers[number];
}

/* A program's own symbols come before those of a preloaded library. */
int ioctl(int fd, unsigned long request, ...)
{
	va_list arguments;
	void *argument;
	answer ours;

	va_start(arguments, request);
	argument = va_arg(arguments, void *);
	va_end(arguments);
	ours = request == RDMA_VERBS_IOCTL ? answer_for(argument) : NULL;
	if (!ours)
		return ((__typeof__(&ioctl))dlsym(RTLD_NEXT, "ioctl"))(fd, request, argument);
	if (stand_in.error) {
		errno = stand_in.error;
		stand_in.error = 0;
		return -1;
	}
	ours(argument);
	return 0;
}
