/* The attributes of a device and its ports, truncated or padded to the caller's structure size. */
#include <rdma/ib_user_ioctl_cmds.h>
#include <stdio.h>

#include "util/clock.h"
#include "verbs/core.h"

/* Linux's numbers for a method that is newer than the distributions' headers. */
enum {
	METHOD_QUERY_PORT_SPEED = 7,
	ATTR_PORT_SPEED_PORT = 0,
	ATTR_PORT_SPEED_RESULT = 1,
};

/* struct ibv_port_attr has grown twice: by port_cap_flags2, and then by active_speed_ex. */
enum {
	PORT_ATTR_FIRST_SIZE = offsetof(struct ibv_port_attr, port_cap_flags2),
	PORT_ATTR_SPEED_EX_OFFSET = 52,
};

static void copy_to_size(void *to, size_t size, const void *from, size_t from_size)
{
	memset(to, 0, size);
	memcpy(to, from, MIN_OF(size, from_size));
}

/* Linux reports 0 for the obsolete limits left out here. */
static struct ibv_device_attr device_attr_from(const struct ib_uverbs_query_device_resp *reply)
{
	return (struct ibv_device_attr){
		.node_guid = reply->node_guid,
		.sys_image_guid = reply->sys_image_guid,
		.max_mr_size = reply->max_mr_size,
		.page_size_cap = reply->page_size_cap,
		.vendor_id = reply->vendor_id,
		.vendor_part_id = reply->vendor_part_id,
		.hw_ver = reply->hw_ver,
		.device_cap_flags = reply->device_cap_flags,
		.atomic_cap = reply->atomic_cap,
		.max_pkeys = reply->max_pkeys,
		.local_ca_ack_delay = reply->local_ca_ack_delay,
		.phys_port_cnt = reply->phys_port_cnt,
		.max_qp = (int)reply->max_qp,
		.max_qp_wr = (int)reply->max_qp_wr,
		.max_sge = (int)reply->max_sge,
		.max_sge_rd = (int)reply->max_sge_rd,
		.max_cq = (int)reply->max_cq,
		.max_cqe = (int)reply->max_cqe,
		.max_mr = (int)reply->max_mr,
		.max_pd = (int)reply->max_pd,
		.max_qp_rd_atom = (int)reply->max_qp_rd_atom,
		.max_res_rd_atom = (int)reply->max_res_rd_atom,
		.max_qp_init_rd_atom = (int)reply->max_qp_init_rd_atom,
		.max_mw = (int)reply->max_mw,
		.max_mcast_grp = (int)reply->max_mcast_grp,
		.max_mcast_qp_attach = (int)reply->max_mcast_qp_attach,
		.max_total_mcast_qp_attach = (int)reply->max_total_mcast_qp_attach,
		.max_ah = (int)reply->max_ah,
		.max_srq = (int)reply->max_srq,
		.max_srq_wr = (int)reply->max_srq_wr,
		.max_srq_sge = (int)reply->max_srq_sge,
	};
}

int verbsim_cmd_query_device(struct ibv_context *context, struct ibv_device_attr_ex *attr,
			     const struct driver_data *driver)
{
	const struct provider *provider = provider_of(context);
	struct ib_uverbs_ex_query_device request = { 0 };
	struct ib_uverbs_ex_query_device_resp reply = { 0 };
	int error = verbsim_cmd(context, EXTENDED_COMMAND(QUERY_DEVICE, request, reply), driver);
	if (error)
		return error;
	/* The other extended attributes belong to verbs that no built-in provider offers. */
	*attr = (struct ibv_device_attr_ex){
		.orig_attr = device_attr_from(&reply.base),
		.odp_caps = { reply.odp_caps.general_caps,
			      { reply.odp_caps.per_transport_caps.rc_odp_caps,
				reply.odp_caps.per_transport_caps.uc_odp_caps,
				reply.odp_caps.per_transport_caps.ud_odp_caps } },
		.completion_timestamp_mask = provider->has_timestamps ? INT64_MAX : 0,
		.hca_core_clock = provider->has_timestamps ? NS_PER_MS : 0, /* in kHz */
		.device_cap_flags_ex = reply.device_cap_flags_ex,
		.phys_port_cnt_ex = reply.base.phys_port_cnt,
	};
	if (provider->has_firmware_version)
		(void)snprintf(attr->orig_attr.fw_ver, sizeof(attr->orig_attr.fw_ver), "%u.%u.%u",
			       (uint16_t)(reply.base.fw_ver >> 32),
			       (uint16_t)(reply.base.fw_ver >> 16), (uint16_t)reply.base.fw_ver);
	if (provider->amend_device_attr)
		provider->amend_device_attr(context, reply.base.fw_ver, &attr->orig_attr);
	return 0;
}

static int query_device(struct ibv_context *context, void *attr, size_t size)
{
	struct ibv_device_attr_ex full;
	int error = verbsim_cmd_query_device(context, &full, NULL);

	if (!error)
		copy_to_size(attr, size, &full, sizeof(full));
	return verb_status(error);
}

int core_query_device_ex(struct ibv_context *context, const struct ibv_query_device_ex_input *input,
			 struct ibv_device_attr_ex *attr, size_t size)
{
	if ((input && input->comp_mask) || size < sizeof(attr->orig_attr))
		return verb_status(-EINVAL);
	return query_device(context, attr, size);
}

EXPORTED int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
	return query_device(context, device_attr, sizeof(*device_attr));
}

/* As on mlx5, the clock's whole count is in tv_nsec. */
int core_query_rt_values(struct ibv_context *context, struct ibv_values_ex *values)
{
	(void)context;
	if (values->comp_mask & ~IBV_VALUES_MASK_RAW_CLOCK)
		return verb_status(refuse(EINVAL, "query_rt_values: comp_mask %#x has unknown bits",
					  values->comp_mask));
	if (values->comp_mask)
		values->raw_clock = (struct timespec){ .tv_nsec = (long)clock_now_ns() };
	return 0;
}

static struct ibv_port_attr port_attr_from(const struct ib_uverbs_query_port_resp *reply)
{
	return (struct ibv_port_attr){
		.gid_tbl_len = (int)reply->gid_tbl_len,
		.state = reply->state,
		.max_mtu = reply->max_mtu,
		.active_mtu = reply->active_mtu,
		.port_cap_flags = reply->port_cap_flags,
		.max_msg_sz = reply->max_msg_sz,
		.bad_pkey_cntr = reply->bad_pkey_cntr,
		.qkey_viol_cntr = reply->qkey_viol_cntr,
		.pkey_tbl_len = reply->pkey_tbl_len,
		.lid = reply->lid,
		.sm_lid = reply->sm_lid,
		.lmc = reply->lmc,
		.max_vl_num = reply->max_vl_num,
		.sm_sl = reply->sm_sl,
		.subnet_timeout = reply->subnet_timeout,
		.init_type_reply = reply->init_type_reply,
		.active_width = reply->active_width,
		.active_speed = reply->active_speed,
		.phys_state = reply->phys_state,
		.link_layer = reply->link_layer,
		.flags = reply->flags,
	};
}

int core_query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr,
		    size_t size)
{
	struct {
		struct ib_uverbs_query_port_resp legacy;
		uint32_t port_cap_flags2;
		uint32_t active_speed_ex;
	} reply = { 0 };
	struct method_attr attrs[] = {
		{ UVERBS_ATTR_QUERY_PORT_PORT_NUM, sizeof(uint64_t), port, NULL },
		{ UVERBS_ATTR_QUERY_PORT_RESP, sizeof(reply), 0, &reply },
	};
	int error = verbsim_cmd_method(context, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_PORT,
				       attrs, ARRAY_SIZE(attrs));
	struct ibv_port_attr known = port_attr_from(&reply.legacy);
	uint32_t speed = reply.active_speed_ex;

	if (error)
		return verb_status(error);
	copy_to_size(attr, size, &known, PORT_ATTR_FIRST_SIZE);
	if (size >= PORT_ATTR_SPEED_EX_OFFSET + sizeof(speed))
		memcpy((uint8_t *)attr + PORT_ATTR_SPEED_EX_OFFSET, &speed, sizeof(speed));
	return 0;
}

EXPORTED int ibv_query_port(struct ibv_context *context, uint8_t port_num,
			    struct _compat_ibv_port_attr *port_attr)
{
	return core_query_port(context, port_num, (struct ibv_port_attr *)port_attr,
			       PORT_ATTR_FIRST_SIZE);
}

EXPORTED int ibv_query_port_speed(struct ibv_context *context, uint32_t port_num,
				  uint64_t *port_speed)
{
	uint64_t speed = 0;
	struct method_attr attrs[] = {
		{ .id = ATTR_PORT_SPEED_PORT, .size = sizeof(uint64_t), .value = port_num },
		{ .id = ATTR_PORT_SPEED_RESULT, .size = sizeof(speed), .output = &speed },
	};
	int error = verbsim_cmd_method(context, UVERBS_OBJECT_DEVICE, METHOD_QUERY_PORT_SPEED,
				       attrs, ARRAY_SIZE(attrs));

	if (!error)
		*port_speed = speed;
	return verb_status(error);
}
