/*
 * The kernel has several layouts for the same attributes, with the same field names. So each group
 * of fields is listed once, in a macro that serves every layout and both directions.
 */
#include "verbs/marshal.h"

#include "verbs/core.h"

#define COPY_GID(to, from) memcpy(&(to), &(from), sizeof(union ibv_gid))

#define COPY_GLOBAL_ROUTE(to, from)                                                                \
	do {                                                                                       \
		COPY_GID((to)->dgid, (from)->dgid);                                                \
		(to)->flow_label = (from)->flow_label;                                             \
		(to)->sgid_index = (from)->sgid_index;                                             \
		(to)->hop_limit = (from)->hop_limit;                                               \
		(to)->traffic_class = (from)->traffic_class;                                       \
	} while (0)

#define COPY_LOCAL_ROUTE(to, from)                                                                 \
	do {                                                                                       \
		(to)->dlid = (from)->dlid;                                                         \
		(to)->sl = (from)->sl;                                                             \
		(to)->src_path_bits = (from)->src_path_bits;                                       \
		(to)->static_rate = (from)->static_rate;                                           \
		(to)->is_global = (from)->is_global;                                               \
		(to)->port_num = (from)->port_num;                                                 \
	} while (0)

#define COPY_QP_SETTINGS(to, from)                                                                 \
	do {                                                                                       \
		(to)->cur_qp_state = (from)->cur_qp_state;                                         \
		(to)->path_mtu = (from)->path_mtu;                                                 \
		(to)->path_mig_state = (from)->path_mig_state;                                     \
		(to)->qkey = (from)->qkey;                                                         \
		(to)->rq_psn = (from)->rq_psn;                                                     \
		(to)->sq_psn = (from)->sq_psn;                                                     \
		(to)->dest_qp_num = (from)->dest_qp_num;                                           \
		(to)->qp_access_flags = (from)->qp_access_flags;                                   \
		(to)->pkey_index = (from)->pkey_index;                                             \
		(to)->alt_pkey_index = (from)->alt_pkey_index;                                     \
		(to)->sq_draining = (from)->sq_draining;                                           \
		(to)->max_rd_atomic = (from)->max_rd_atomic;                                       \
		(to)->max_dest_rd_atomic = (from)->max_dest_rd_atomic;                             \
		(to)->min_rnr_timer = (from)->min_rnr_timer;                                       \
		(to)->port_num = (from)->port_num;                                                 \
		(to)->timeout = (from)->timeout;                                                   \
		(to)->retry_cnt = (from)->retry_cnt;                                               \
		(to)->rnr_retry = (from)->rnr_retry;                                               \
		(to)->alt_port_num = (from)->alt_port_num;                                         \
		(to)->alt_timeout = (from)->alt_timeout;                                           \
	} while (0)

#define COPY_PATH_RECORD(to, from)                                                                 \
	do {                                                                                       \
		COPY_GID((to)->dgid, (from)->dgid);                                                \
		COPY_GID((to)->sgid, (from)->sgid);                                                \
		(to)->raw_traffic = (from)->raw_traffic != 0;                                      \
		(to)->reversible = (from)->reversible != 0;                                        \
		(to)->dlid = (from)->dlid;                                                         \
		(to)->slid = (from)->slid;                                                         \
		(to)->flow_label = (from)->flow_label;                                             \
		(to)->hop_limit = (from)->hop_limit;                                               \
		(to)->traffic_class = (from)->traffic_class;                                       \
		(to)->numb_path = (from)->numb_path;                                               \
		(to)->pkey = (from)->pkey;                                                         \
		(to)->sl = (from)->sl;                                                             \
		(to)->mtu_selector = (from)->mtu_selector;                                         \
		(to)->mtu = (from)->mtu;                                                           \
		(to)->rate_selector = (from)->rate_selector;                                       \
		(to)->rate = (from)->rate;                                                         \
		(to)->packet_life_time_selector = (from)->packet_life_time_selector;               \
		(to)->packet_life_time = (from)->packet_life_time;                                 \
		(to)->preference = (from)->preference;                                             \
	} while (0)

void marshal_ah_attr(struct ib_uverbs_ah_attr *to, const struct ibv_ah_attr *from)
{
	COPY_GLOBAL_ROUTE(&to->grh, &from->grh);
	COPY_LOCAL_ROUTE(to, from);
}

EXPORTED void ibv_copy_ah_attr_from_kern(struct ibv_ah_attr *to,
					 const struct ib_uverbs_ah_attr *from)
{
	COPY_GLOBAL_ROUTE(&to->grh, &from->grh);
	COPY_LOCAL_ROUTE(to, from);
}

static void marshal_destination(struct ib_uverbs_qp_dest *to, const struct ibv_ah_attr *from)
{
	COPY_GLOBAL_ROUTE(to, &from->grh);
	COPY_LOCAL_ROUTE(to, from);
}

static void unmarshal_destination(struct ibv_ah_attr *to, const struct ib_uverbs_qp_dest *from)
{
	COPY_GLOBAL_ROUTE(&to->grh, from);
	COPY_LOCAL_ROUTE(to, from);
}

static uint32_t if_given(int given, uint32_t value)
{
	return given ? value : 0;
}

void marshal_qp_changes(struct ib_uverbs_modify_qp *to, const struct ibv_qp_attr *from, int mask)
{
	*to = (struct ib_uverbs_modify_qp){
		.attr_mask = mask,
		.qp_state = if_given(mask & IBV_QP_STATE, from->qp_state),
		.cur_qp_state = if_given(mask & IBV_QP_CUR_STATE, from->cur_qp_state),
		.en_sqd_async_notify =
			if_given(mask & IBV_QP_EN_SQD_ASYNC_NOTIFY, from->en_sqd_async_notify),
		.qp_access_flags = if_given(mask & IBV_QP_ACCESS_FLAGS, from->qp_access_flags),
		.pkey_index = if_given(mask & IBV_QP_PKEY_INDEX, from->pkey_index),
		.port_num = if_given(mask & IBV_QP_PORT, from->port_num),
		.qkey = if_given(mask & IBV_QP_QKEY, from->qkey),
		.path_mtu = if_given(mask & IBV_QP_PATH_MTU, from->path_mtu),
		.timeout = if_given(mask & IBV_QP_TIMEOUT, from->timeout),
		.retry_cnt = if_given(mask & IBV_QP_RETRY_CNT, from->retry_cnt),
		.rnr_retry = if_given(mask & IBV_QP_RNR_RETRY, from->rnr_retry),
		.rq_psn = if_given(mask & IBV_QP_RQ_PSN, from->rq_psn),
		.max_rd_atomic = if_given(mask & IBV_QP_MAX_QP_RD_ATOMIC, from->max_rd_atomic),
		.alt_pkey_index = if_given(mask & IBV_QP_ALT_PATH, from->alt_pkey_index),
		.alt_port_num = if_given(mask & IBV_QP_ALT_PATH, from->alt_port_num),
		.alt_timeout = if_given(mask & IBV_QP_ALT_PATH, from->alt_timeout),
		.min_rnr_timer = if_given(mask & IBV_QP_MIN_RNR_TIMER, from->min_rnr_timer),
		.sq_psn = if_given(mask & IBV_QP_SQ_PSN, from->sq_psn),
		.max_dest_rd_atomic =
			if_given(mask & IBV_QP_MAX_DEST_RD_ATOMIC, from->max_dest_rd_atomic),
		.path_mig_state = if_given(mask & IBV_QP_PATH_MIG_STATE, from->path_mig_state),
		.dest_qp_num = if_given(mask & IBV_QP_DEST_QPN, from->dest_qp_num),
	};
	if (mask & IBV_QP_AV)
		marshal_destination(&to->dest, &from->ah_attr);
	if (mask & IBV_QP_ALT_PATH)
		marshal_destination(&to->alt_dest, &from->alt_ah_attr);
}

void unmarshal_qp_attr(struct ibv_qp_attr *to, const struct ib_uverbs_query_qp_resp *from)
{
	to->qp_state = from->qp_state;
	COPY_QP_SETTINGS(to, from);
	COPY_QP_CAP(&to->cap, from);
	unmarshal_destination(&to->ah_attr, &from->dest);
	unmarshal_destination(&to->alt_ah_attr, &from->alt_dest);
}

/* Leaves qp_state alone: librdmacm has put there the state that it is asking about. */
EXPORTED void ibv_copy_qp_attr_from_kern(struct ibv_qp_attr *to,
					 const struct ib_uverbs_qp_attr *from)
{
	to->en_sqd_async_notify = from->en_sqd_async_notify;
	COPY_QP_SETTINGS(to, from);
	COPY_QP_CAP(&to->cap, from);
	ibv_copy_ah_attr_from_kern(&to->ah_attr, &from->ah_attr);
	ibv_copy_ah_attr_from_kern(&to->alt_ah_attr, &from->alt_ah_attr);
}

EXPORTED void ibv_copy_path_rec_from_kern(struct ibv_sa_path_rec *to,
					  const struct ib_user_path_rec *from)
{
	COPY_PATH_RECORD(to, from);
}

EXPORTED void ibv_copy_path_rec_to_kern(struct ib_user_path_rec *to,
					const struct ibv_sa_path_rec *from)
{
	COPY_PATH_RECORD(to, from);
}
