/* Every command that Linux has, by number. An UNMODELLED one is refused, and its name is logged. */
#include <inttypes.h>

#include "kernel/uverbs/commands.h"

#define LEGACY(number, ...) [IB_USER_VERBS_CMD_##number] = { .name = #number, __VA_ARGS__ }
#define EXTENDED(number, ...)                                                                      \
	[IB_USER_VERBS_EX_CMD_##number] = { .name = "extended " #number, __VA_ARGS__ }
#define UNMODELLED .run = NULL

#define REQUEST(type) .request_size = sizeof(struct ib_uverbs_##type)
#define REPLY(type) .reply_size = sizeof(struct ib_uverbs_##type##_resp)
#define EXCHANGE(type) REQUEST(type), REPLY(type)
#define SIZE_FROM(type, member)                                                                    \
	(sizeof(struct ib_uverbs_##type) - offsetof(struct ib_uverbs_##type, member))

static const struct command_spec legacy_commands[] = {
	LEGACY(GET_CONTEXT, .run = command_get_context, EXCHANGE(get_context),
	       .starts_context = true),
	LEGACY(QUERY_DEVICE, .run = command_query_device, EXCHANGE(query_device)),
	LEGACY(QUERY_PORT, .run = command_query_port, EXCHANGE(query_port)),
	LEGACY(ALLOC_PD, .run = command_alloc_pd, EXCHANGE(alloc_pd)),
	LEGACY(DEALLOC_PD, .run = command_dealloc_pd, REQUEST(dealloc_pd)),
	LEGACY(CREATE_AH, .run = command_create_ah, EXCHANGE(create_ah)),
	LEGACY(DESTROY_AH, .run = command_destroy_ah, REQUEST(destroy_ah)),
	LEGACY(REG_MR, .run = command_reg_mr, EXCHANGE(reg_mr), .prepare = command_pin_mr),
	LEGACY(DEREG_MR, .run = command_dereg_mr, REQUEST(dereg_mr)),
	LEGACY(CREATE_COMP_CHANNEL, .run = command_create_comp_channel,
	       EXCHANGE(create_comp_channel)),
	LEGACY(CREATE_CQ, .run = command_create_cq, EXCHANGE(create_cq)),
	LEGACY(DESTROY_CQ, .run = command_destroy_cq, EXCHANGE(destroy_cq)),
	LEGACY(CREATE_QP, .run = command_create_qp, EXCHANGE(create_qp)),
	LEGACY(QUERY_QP, .run = command_query_qp, EXCHANGE(query_qp)),
	LEGACY(MODIFY_QP, .run = command_modify_qp, REQUEST(modify_qp)),
	LEGACY(DESTROY_QP, .run = command_destroy_qp, EXCHANGE(destroy_qp)),
	LEGACY(RESIZE_CQ, .run = command_resize_cq, EXCHANGE(resize_cq)),
	LEGACY(POLL_CQ, .run = command_poll_cq, EXCHANGE(poll_cq), .has_list = true),
	LEGACY(REQ_NOTIFY_CQ, .run = command_req_notify_cq, REQUEST(req_notify_cq)),
	LEGACY(POST_SEND, .run = command_post_send, EXCHANGE(post_send), .has_list = true),
	LEGACY(POST_RECV, .run = command_post_recv, EXCHANGE(post_recv), .has_list = true),
	LEGACY(ATTACH_MCAST, .run = command_attach_mcast, REQUEST(attach_mcast)),
	LEGACY(DETACH_MCAST, .run = command_detach_mcast, REQUEST(detach_mcast)),
	LEGACY(CREATE_SRQ, .run = command_create_srq, EXCHANGE(create_srq)),
	LEGACY(MODIFY_SRQ, .run = command_modify_srq, REQUEST(modify_srq)),
	LEGACY(QUERY_SRQ, .run = command_query_srq, EXCHANGE(query_srq)),
	LEGACY(DESTROY_SRQ, .run = command_destroy_srq, EXCHANGE(destroy_srq)),
	LEGACY(POST_SRQ_RECV, .run = command_post_srq_recv, EXCHANGE(post_srq_recv),
	       .has_list = true),
	LEGACY(REREG_MR, .run = command_rereg_mr, EXCHANGE(rereg_mr)),
	LEGACY(ALLOC_MW, .run = command_alloc_mw, EXCHANGE(alloc_mw)),
	LEGACY(DEALLOC_MW, .run = command_dealloc_mw, REQUEST(dealloc_mw)),
	LEGACY(OPEN_XRCD, UNMODELLED),
	LEGACY(CLOSE_XRCD, UNMODELLED),
	LEGACY(CREATE_XSRQ, UNMODELLED),
	LEGACY(OPEN_QP, UNMODELLED),
};

static const struct command_spec extended_commands[] = {
	EXTENDED(QUERY_DEVICE, .run = command_query_device_ex, EXCHANGE(ex_query_device),
		 .optional_reply_size = SIZE_FROM(ex_query_device_resp, odp_caps)),
	EXTENDED(CREATE_CQ, .run = command_create_cq_ex, EXCHANGE(ex_create_cq)),
	EXTENDED(CREATE_QP, .run = command_create_qp_ex, EXCHANGE(ex_create_qp),
		 .optional_request_size = SIZE_FROM(ex_create_qp, create_flags)),
	EXTENDED(MODIFY_QP, .run = command_modify_qp_ex, EXCHANGE(ex_modify_qp),
		 .optional_request_size = SIZE_FROM(ex_modify_qp, rate_limit)),
	EXTENDED(CREATE_FLOW, UNMODELLED),
	EXTENDED(DESTROY_FLOW, UNMODELLED),
	EXTENDED(CREATE_WQ, UNMODELLED),
	EXTENDED(MODIFY_WQ, UNMODELLED),
	EXTENDED(DESTROY_WQ, UNMODELLED),
	EXTENDED(CREATE_RWQ_IND_TBL, UNMODELLED),
	EXTENDED(DESTROY_RWQ_IND_TBL, UNMODELLED),
	EXTENDED(MODIFY_CQ, UNMODELLED),
};

int command_find(uint64_t number, const struct command_spec **spec)
{
	bool is_extended = number & IB_USER_VERBS_CMD_FLAG_EXTENDED;
	const struct command_spec *table = is_extended ? extended_commands : legacy_commands;
	size_t count = is_extended ? ARRAY_SIZE(extended_commands) : ARRAY_SIZE(legacy_commands);
	uint64_t index = number & ~(uint64_t)IB_USER_VERBS_CMD_FLAG_EXTENDED;

	if (index > IB_USER_VERBS_CMD_COMMAND_MASK)
		return refuse(EINVAL, "command %#" PRIx64 " has unknown flags", number);
	if (index >= count || !table[index].name)
		return refuse(EOPNOTSUPP, "there is no command %#" PRIx64, number);
	if (!table[index].run)
		return refuse(EOPNOTSUPP, "command %s is not supported", table[index].name);
	*spec = &table[index];
	return 0;
}
