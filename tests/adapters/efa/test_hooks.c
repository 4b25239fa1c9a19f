/*
 * The hooks wrap the objects that they see being created. Objects that are created past them still
 * work.
 */
#include <dlfcn.h>

#include "adapters/efa/support/requests.h"

#define UNHOOKED(library, function, version)                                                       \
	((__typeof__(&(function)))dlvsym(dlopen(library, RTLD_NOW), #function, version))

TEST_CASE(the_data_path_goes_through_the_hooks)
{
	struct end_pair pair = EFA_PAIR(0);

	assert_true(is_hook(pair.near->context->ops.post_send));
	assert_true(is_hook(pair.near->context->ops.poll_cq));
	assert_true(is_hook(pair.near->context->ops.req_notify_cq));
	assert_true(is_hook(pair.near->qp_ex->wr_complete));
	assert_true(is_hook(recv_cq_ex(pair.near)->start_poll));
	assert_send_works(pair.near, pair.far);
}

TEST_CASE(queues_from_the_generic_verbs_are_hooked_too)
{
	struct end *end = EFA_END(.ud = true);
	struct ibv_cq_init_attr_ex attr = { .cqe = 8 };
	struct ibv_cq_ex *cq = ibv_create_cq_ex(end->context, &attr);

	assert_true(is_hook(end->qp_ex->wr_complete));
	assert_true(is_hook(cq->start_poll));
	assert_int_equal(ibv_destroy_cq(ibv_cq_ex_to_cq(cq)), 0);
}

TEST_CASE(a_qp_made_behind_the_hooks_still_sends)
{
	struct end *sender = EFA_END(0);
	struct end *receiver = EFA_END(0);
	struct qp_description wanted = qp_describe(sender, OPTIONS(0));

	end_destroy_qp(sender);
	end_set_qp(sender, UNHOOKED("libefa.so.1", efadv_create_qp_ex, "EFA_1.1")(
				   sender->context, &wanted.core, &wanted.efa, sizeof(wanted.efa)));
	end_advance(sender, IBV_QPS_RTS);
	pair_of(sender, receiver);

	assert_false(is_hook(sender->qp_ex->wr_complete));
	assert_send_works(sender, receiver);
}

TEST_CASE(a_context_opened_behind_the_hooks_still_sends)
{
	struct end *receiver = EFA_END(0);
	struct end *sender = suite_alloc(sizeof(*sender));
	struct qp_description wanted;

	sender->context = UNHOOKED("libibverbs.so.1", ibv_open_device,
				   "IBVERBS_1.1")(receiver->context->device);
	assert_non_null(sender->context);
	assert_false(is_hook(sender->context->ops.poll_cq));
	sender->pd = ibv_alloc_pd(sender->context);
	sender->send_cq = sender->recv_cq = ibv_create_cq(sender->context, 8, NULL, NULL, 0);
	sender->memory = receiver->memory;
	sender->attr = receiver->attr;
	wanted = qp_describe(sender, OPTIONS(.inline_size = 8));
	end_set_qp(sender, efadv_create_qp_ex(sender->context, &wanted.core, &wanted.efa,
					      sizeof(wanted.efa)));
	end_advance(sender, IBV_QPS_RTS);
	end_aim(sender, receiver->own);

	RECEIVE(receiver, .offset = 64, .length = 8);
	POST(sender, IBV_WR_SEND, .is_inline = true, .length = 8);
	assert_int_equal(cq_next_success(receiver->recv_cq).byte_len, 8);
	cq_next_success(sender->send_cq);
	assert_int_equal(ibv_close_device(sender->context), 0);
}
