/* Making, arming and destroying CQs, and handing their rings to the program. */
#include "nic/efa/provider/cq.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "verbs/doorbell_calls.h"

static uint64_t offered_direct_wc_flags(const struct efa_user_context *context)
{
	uint64_t flags = 0;

	if (efa_can(context, EFA_CAP_CQ_WITH_SGID))
		flags |= EFADV_WC_EX_WITH_SGID;
	if (efa_can(context, EFA_CAP_UNSOLICITED_WRITE_RECV))
		flags |= EFADV_WC_EX_WITH_IS_UNSOLICITED;
	return flags;
}

static uint32_t flags_of(const struct ibv_cq_init_attr_ex *attr)
{
	return attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS ? attr->flags : 0;
}

static int check_features(const struct efa_user_context *context,
			  const struct ibv_cq_init_attr_ex *attr,
			  const struct efadv_cq_init_attr *options)
{
	int error = efa_check_offered("efadv_cq_init_attr.wc_flags", options->wc_flags,
				      offered_direct_wc_flags(context));

	if (!error)
		error = efa_check_offered("a CQ's comp_mask", attr->comp_mask,
					  IBV_CQ_INIT_ATTR_MASK_PD | IBV_CQ_INIT_ATTR_MASK_FLAGS);
	if (!error)
		error = efa_check_offered("wc_flags", attr->wc_flags, IBV_WC_STANDARD_FLAGS);
	if (!error)
		error = efa_check_offered("ibv_cq_init_attr_ex.flags", flags_of(attr),
					  IBV_CREATE_CQ_ATTR_SINGLE_THREADED);
	if (error)
		return error;

	if (attr->channel && !efa_can(context, EFA_CAP_CQ_NOTIFICATIONS))
		return refuse(EOPNOTSUPP, "this EFA has no CQ events; poll, without a channel");
	if ((attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD) &&
	    !(attr->parent_domain && to_core_pd(attr->parent_domain)->wrapped))
		return refuse(EINVAL,
			      "a CQ's parent_domain must be from ibv_alloc_parent_domain()");
	return 0;
}

static bool is_in_dma_buf(const struct efadv_cq_init_attr *options)
{
	return options->flags & EFADV_CQ_INIT_FLAGS_EXT_MEM_DMABUF;
}

static int create_in_kernel(struct ibv_context *context, struct efa_user_cq *cq,
			    const struct ibv_cq_init_attr_ex *attr,
			    const struct efadv_cq_init_attr *options, struct efa_cq_reply *reply)
{
	struct efa_cq_request request = {
		.cq_entry_size = sizeof(struct efa_cqe),
		.num_sub_cqs = cq->sub_cq_count,
	};
	struct driver_data driver = { WITH_REQUEST(request), WITH_REPLY(*reply) };
	const struct dma_buf_range memory = { options->ext_mem_dmabuf.fd,
					      options->ext_mem_dmabuf.offset,
					      options->ext_mem_dmabuf.length };

	if (attr->channel)
		request.flags |= EFA_CQ_WITH_CHANNEL;
	if (options->wc_flags & EFADV_WC_EX_WITH_SGID)
		request.flags |= EFA_CQ_WITH_SGID;
	if (efa_can(to_efa_context(context), EFA_CAP_64_BIT_REQ_ID))
		request.flags |= EFA_CQ_WITH_64_BIT_REQ_ID;
	if (is_in_dma_buf(options))
		return verbsim_cmd_create_cq_in(&memory, context, attr, &cq->base, &driver);
	return verbsim_cmd_create_cq(context, attr, &cq->base, &driver);
}

static int map_rings(struct efa_user_cq *cq, const struct efadv_cq_init_attr *options,
		     const struct efa_cq_reply *reply)
{
	struct ibv_context *context = cq->base.context;

	if (is_in_dma_buf(options)) {
		cq->entries = options->ext_mem_dmabuf.buffer;
	} else {
		int error = verbsim_cmd_map(context, reply->q_mmap_key, reply->q_mmap_size,
					    PROT_READ, &cq->ring_memory);

		if (error)
			return error;
		cq->entries = cq->ring_memory.start;
	}
	if (!cq->entries)
		cq->sub_cq_count = 0;
	cq->depth = cq->base.cqe;
	for (size_t i = 0; i < cq->sub_cq_count; i++)
		cq->sub_cqs[i].ring = (const struct efa_cqe *)cq->entries + i * cq->depth;
	if (!(reply->comp_mask & EFA_CQ_REPLY_HAS_DOORBELL))
		return 0;
	return efa_doorbell_map(context, reply->db_mmap_key, reply->db_off, &cq->doorbell);
}

static void free_cq(struct efa_user_cq *cq)
{
	verbsim_cmd_unmap(&cq->doorbell.page);
	verbsim_cmd_unmap(&cq->ring_memory);
	free(cq);
}

static int create_cq(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr,
		     const struct efadv_cq_init_attr *options, struct ibv_cq_ex **result)
{
	uint16_t sub_cq_count = to_efa_context(context)->queues.sub_cqs_per_cq;
	struct efa_cq_reply reply = { 0 };
	struct efa_user_cq *cq;
	int error = check_features(to_efa_context(context), attr, options);

	if (error)
		return error;
	cq = calloc(1, sizeof(*cq) + sub_cq_count * sizeof(cq->sub_cqs[0]));
	if (!cq)
		return -ENOMEM;
	cq->sub_cq_count = sub_cq_count;
	attr->cqe = round_up_pow2(attr->cqe);

	error = create_in_kernel(context, cq, attr, options, &reply);
	if (error)
		goto free_memory;
	error = map_rings(cq, options, &reply);
	if (error)
		goto destroy_in_kernel;

	if (attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD) {
		cq->parent = to_core_pd(attr->parent_domain);
		cq->parent->users++;
	}
	cq->lock.unshared = (flags_of(attr) & IBV_CREATE_CQ_ATTR_SINGLE_THREADED) ||
			    (cq->parent && cq->parent->td);
	efa_set_poll_ops(cq, attr->wc_flags, options->wc_flags);
	verbsim_wrap_cq(&cq->base, true);
	*result = &cq->ex;
	return 0;

destroy_in_kernel:
	verbsim_cmd_destroy_cq(&cq->base);
free_memory:
	free_cq(cq);
	return error;
}

int efa_create_cq(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr,
		  struct ibv_cq_ex **result)
{
	static const struct efadv_cq_init_attr no_options;

	return create_cq(context, attr, &no_options, result);
}

EXPORTED struct ibv_cq_ex *efadv_create_cq(struct ibv_context *context,
					   struct ibv_cq_init_attr_ex *attr_ex,
					   struct efadv_cq_init_attr *efa_attr, uint32_t inlen)
{
	struct efadv_cq_init_attr options;
	struct ibv_cq_ex *cq = NULL;
	int error = CHECK_DIRECT_VERB(context, efa_attr, wc_flags, inlen);

	if (!error)
		error = efa_import_attr(&options, sizeof(options), efa_attr, inlen);
	if (!error)
		error = efa_check_unset("comp_mask", options.comp_mask);
	if (!error)
		error = create_cq(context, attr_ex, &options, &cq);
	return verb_object(error, cq);
}

int efa_destroy_cq(struct ibv_cq *base)
{
	struct efa_user_cq *cq = to_efa_cq(base);
	int error = verbsim_cmd_destroy_cq(base);

	if (error)
		return error;
	if (cq->parent)
		cq->parent->users--;
	free_cq(cq);
	return 0;
}

void efa_cq_forget(struct efa_user_cq *cq, const struct efa_request_ids *ids)
{
	queue_lock(&cq->lock);
	if (cq->current_ids == ids)
		cq->current_ids = NULL;
	queue_unlock(&cq->lock);
}

int efa_arm_cq(struct ibv_cq *base, int solicited_only)
{
	const struct efa_user_cq *cq = to_efa_cq(base);

	if (solicited_only)
		return -refuse(EOPNOTSUPP, "EFA has no solicited events; arm for any completion");
	if (!cq->doorbell.word)
		return -refuse(EINVAL, "a CQ in a dma-buf has no doorbell, so it cannot be armed");
	efa_cq_ring_doorbell(cq, true);
	verbsim_cq_armed(base->handle);
	return 0;
}

void efa_count_cq_event(struct ibv_cq *base)
{
	to_efa_cq(base)->events_read++;
}

EXPORTED int efadv_query_cq(struct ibv_cq *base, struct efadv_cq_attr *attr, uint32_t inlen)
{
	const struct efa_user_cq *cq = to_efa_cq(base);
	int error = CHECK_DIRECT_VERB(base->context, attr, num_entries, inlen);

	if (error)
		return verb_status(error);
	attr->comp_mask = 0;
	attr->buffer = cq->entries;
	attr->entry_size = sizeof(struct efa_cqe);
	attr->num_entries = cq->depth;
	if (HAS_FIELD(attr, doorbell, inlen))
		attr->doorbell = (uint32_t *)cq->doorbell.word;
	verbsim_cq_exposed(base->handle);
	return 0;
}

EXPORTED struct efadv_cq *efadv_cq_from_ibv_cq_ex(struct ibv_cq_ex *cq)
{
	return &to_efa_cq(ibv_cq_ex_to_cq(cq))->direct;
}
