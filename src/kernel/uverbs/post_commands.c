/*
 * Work requests that are posted as commands. In place of the driver's part, a command has its work
 * requests and then all their SGEs. The reply's bad_wr counts from 1.
 */
#include <string.h>

#include "kernel/faults/calls.h"
#include "kernel/uverbs/commands.h"
#include "kernel/uverbs/post.h"

static_assert(sizeof(struct ib_uverbs_sge) == sizeof(struct ibv_sge),
	      "SGEs are passed on as they are");
static_assert(sizeof(struct ib_uverbs_post_recv) == sizeof(struct ib_uverbs_post_send) &&
		      sizeof(struct ib_uverbs_post_srq_recv) == sizeof(struct ib_uverbs_post_send),
	      "one layout serves the three commands");

/* What is left of a command's list. */
struct work_list {
	const uint8_t *requests;
	size_t stride;
	const struct ibv_sge *sges;
	uint32_t sge_count;
};

static int open_list(const struct command *command, size_t request_size, struct work_list *list)
{
	const struct ib_uverbs_post_send *head = command->request;
	uint64_t requests_size = (uint64_t)head->wr_count * head->wqe_size;
	size_t size = command->udata.request_size;

	if (head->wqe_size < request_size || head->wqe_size % sizeof(uint64_t))
		return refuse(
			EINVAL,
			"a work request has %u bytes, but needs %zu or a larger multiple of 8",
			head->wqe_size, request_size);
	if (requests_size > size ||
	    head->sge_count > (size - requests_size) / sizeof(struct ibv_sge))
		return refuse(ENOSPC, "%u work requests and %u SGEs do not fit in %zu bytes",
			      head->wr_count, head->sge_count, size);
	list->requests = command->udata.request;
	list->stride = head->wqe_size;
	list->sges = (const struct ibv_sge *)(list->requests + requests_size);
	list->sge_count = head->sge_count;
	return 0;
}

/* Advances past a work request that has `count` SGEs, and points `*sges` at them. */
static int take_sges(struct work_list *list, uint32_t count, struct ibv_sge **sges)
{
	if (count > list->sge_count)
		return refuse(EINVAL, "a work request has %u SGEs, but only %u are left", count,
			      list->sge_count);
	*sges = (struct ibv_sge *)list->sges;
	list->sges += count;
	list->sge_count -= count;
	list->requests += list->stride;
	return 0;
}

static int post_send(const struct object *qp, struct work_list *list)
{
	const struct ib_uverbs_send_wr *request = (const void *)list->requests;
	struct ibv_send_wr wr = {
		.wr_id = request->wr_id,
		.num_sge = (int)request->num_sge,
		.opcode = request->opcode,
		.send_flags = request->send_flags,
		.imm_data = request->ex.imm_data,
	};
	int err = take_sges(list, request->num_sge, &wr.sg_list);

	if (qp->qp->type == IBV_QPT_UD) {
		wr.wr.ud.remote_qpn = request->wr.ud.remote_qpn;
		wr.wr.ud.remote_qkey = request->wr.ud.remote_qkey;
	} else {
		static_assert(sizeof(wr.wr) == sizeof(request->wr),
			      "RDMA and atomics look the same");
		memcpy(&wr.wr, &request->wr, sizeof(wr.wr));
	}
	return err ? err : post_send_request(qp, &wr, request->wr.ud.ah);
}

static int post_receive(const struct object *queue, struct work_list *list)
{
	const struct ib_uverbs_recv_wr *request = (const void *)list->requests;
	struct ibv_recv_wr wr = { .wr_id = request->wr_id, .num_sge = (int)request->num_sge };
	int err = take_sges(list, request->num_sge, &wr.sg_list);

	if (err)
		return err;
	if (queue->type == &srq_type)
		return DRIVER_CALL(queue->driver, post_srq_recv, queue->srq, &wr);
	return DRIVER_CALL(queue->driver, post_recv, queue->qp, &wr);
}

static int post_each(struct command *command, const struct object *queue, size_t request_size,
		     int (*post)(const struct object *queue, struct work_list *list))
{
	const struct ib_uverbs_post_send *head = command->request;
	struct ib_uverbs_post_send_resp *reply = command->reply;
	struct work_list list;
	int err = queue ? open_list(command, request_size, &list) : -EINVAL;

	for (uint32_t i = 0; !err && i < head->wr_count; i++) {
		err = post(queue, &list);
		if (err)
			reply->bad_wr = i + 1;
	}
	return err;
}

static const struct object *find_queue(const struct command *command,
				       const struct object_type *type)
{
	const struct ib_uverbs_post_send *head = command->request;

	return object_find(command->context, type, head->qp_handle);
}

int command_post_send(struct command *command)
{
	const struct nic_driver *driver = command->context->driver;
	const struct ib_uverbs_post_send *head = command->request;
	const struct object *qp = find_queue(command, &qp_type);
	int err;

	if (driver->post_send_ring && !head->wr_count) {
		if (!qp)
			return -EINVAL;
		return doorbell_is_late(qp) ? 0 : driver->post_send_ring(qp->qp);
	}
	if (!driver->post_send)
		return refuse(EOPNOTSUPP, "%s takes sends only through its rings",
			      command->context->config->name);
	err = post_each(command, qp, sizeof(struct ib_uverbs_send_wr), post_send);
	if (qp && !doorbell_is_late(qp))
		driver->sq_doorbell(qp->qp);
	return err;
}

int command_post_recv(struct command *command)
{
	return post_each(command, find_queue(command, &qp_type), sizeof(struct ib_uverbs_recv_wr),
			 post_receive);
}

int command_post_srq_recv(struct command *command)
{
	return post_each(command, find_queue(command, &srq_type), sizeof(struct ib_uverbs_recv_wr),
			 post_receive);
}
