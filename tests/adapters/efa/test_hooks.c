/* The hooks take hold of what they see being made, and what passes them by still works. */
#include <dlfcn.h>

#include "adapters/efa/support/requests.h"

#define UNHOOKED(library, function, version)                                                       \
	((__typeof__(&(function)))dlvsym(dlopen(library, RTLD_NOW), #function, version))

static void the_data_path_goes_through_the_hooks(NO_STATE)
{
	struct pair pair = PAIR(0);

	assert_true(is_hook(pair.a->context->ops.post_send));
	assert_true(is_hook(pair.a->context->ops.poll_cq));
	assert_true(is_hook(pair.a->context->ops.req_notify_cq));
	assert_true(is_hook(pair.a->qp_ex->wr_complete));
	assert_true(is_hook(pair.a->recv_cq_ex->start_poll));
	assert_send_works(pair.a, pair.b);
}

static void queues_from_the_generic_verbs_are_hooked_too(NO_STATE)
{
	struct endpoint *endpoint = ENDPOINT(.ud = true);
	struct ibv_cq_init_attr_ex attr = { .cqe = 8 };
	struct ibv_cq_ex *cq = ibv_create_cq_ex(endpoint->context, &attr);

	assert_true(is_hook(endpoint->qp_ex->wr_complete));
	assert_true(is_hook(cq->start_poll));
	assert_int_equal(ibv_destroy_cq(ibv_cq_ex_to_cq(cq)), 0);
}

static void a_qp_made_behind_the_hooks_still_sends(NO_STATE)
{
	struct endpoint *sender = ENDPOINT(0);
	struct endpoint *receiver = ENDPOINT(0);
	struct qp_description wanted = qp_describe(sender, sender->options);

	endpoint_destroy_qp(sender);
	sender->qp = UNHOOKED("libefa.so.1", efadv_create_qp_ex, "EFA_1.1")(
		sender->context, &wanted.core, &wanted.efa, sizeof(wanted.efa));
	assert_non_null(sender->qp);
	sender->qp_ex = ibv_qp_to_qp_ex(sender->qp);
	sender->address.qpn = sender->qp->qp_num;
	endpoint_bring_up(sender);
	pair_of(sender, receiver);

	assert_false(is_hook(sender->qp_ex->wr_complete));
	assert_send_works(sender, receiver);
}

static void a_context_opened_behind_the_hooks_still_sends(NO_STATE)
{
	struct endpoint *receiver = ENDPOINT(0);
	struct endpoint *sender = suite_alloc(sizeof(*sender));
	struct qp_description wanted;

	sender->context = UNHOOKED("libibverbs.so.1", ibv_open_device,
				   "IBVERBS_1.1")(receiver->context->device);
	assert_non_null(sender->context);
	assert_false(is_hook(sender->context->ops.poll_cq));
	sender->pd = ibv_alloc_pd(sender->context);
	sender->send_cq = sender->recv_cq = ibv_create_cq(sender->context, 8, NULL, NULL, 0);
	sender->memory = receiver->memory;
	wanted = qp_describe(sender, OPTIONS(.inline_size = 8));
	sender->qp =
		efadv_create_qp_ex(sender->context, &wanted.core, &wanted.efa, sizeof(wanted.efa));
	assert_non_null(sender->qp);
	sender->qp_ex = ibv_qp_to_qp_ex(sender->qp);
	endpoint_bring_up(sender);
	endpoint_aim(sender, &receiver->address);

	RECEIVE(receiver, .offset = 64, .length = 8);
	POST(sender, .is_inline = true, .length = 8);
	assert_int_equal(cq_next_success(receiver->recv_cq).byte_len, 8);
	cq_next_success(sender->send_cq);
	assert_int_equal(ibv_close_device(sender->context), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_data_path_goes_through_the_hooks),
		TEST(queues_from_the_generic_verbs_are_hooked_too),
		TEST(a_qp_made_behind_the_hooks_still_sends),
		TEST(a_context_opened_behind_the_hooks_still_sends),
	};

	return RUN_SUITE(tests);
}
