/* Making CQs and QPs, the direct verbs, and what a MANA provider refuses. */
#include <infiniband/manadv.h>
#include <limits.h>
#include <stdlib.h>

#include "adapters/mana/provider/rig.h"

static const struct ibv_qp_cap small = { .max_send_wr = 1, .max_recv_wr = 1 };

TEST_CASE(a_cq_fills_a_power_of_two_of_pages)
{
	static const int asked[] = { 0, 1, 64, 65, 1000 };
	static const int made[] = { 64, 64, 64, 128, 1024 };
	struct rig *rig = RIG();

	for (size_t i = 0; i < ARRAY_SIZE(asked); i++) {
		struct ibv_cq *cq = ibv_create_cq(rig->context, asked[i], NULL, NULL, 0);

		assert_int_equal(stand_in.cq_depth, made[i]);
		assert_int_equal(stand_in.cq.comp_mask, 1);
		assert_int_equal(stand_in.cq.buffer % 4096, 0);
		assert_int_equal(cq->cqe, made[i]);
		assert_int_equal(ibv_destroy_cq(cq), 0);
	}
}

static void assert_sizes(struct rig *rig, struct ibv_qp_cap cap, const uint32_t *sizes)
{
	struct ibv_qp *qp = rig_add_qp(rig, 0x104, cap);

	assert_non_null(qp);
	for (int queue = 0; queue < MANA_RC_QUEUES; queue++) {
		assert_int_equal(stand_in.qp.sizes[queue], sizes[queue]);
		assert_int_equal(stand_in.qp.buffers[queue] % 4096, 0);
	}
	assert_int_equal(ibv_destroy_qp(qp), 0);
}

TEST_CASE(each_queue_has_a_page_even_if_empty)
{
	struct rig *rig = RIG();

	assert_sizes(rig, (struct ibv_qp_cap){ 0 }, (uint32_t[]){ 4112, 4096, 4096, 4096 });
	assert_sizes(rig, (struct ibv_qp_cap){ 100, 100, 2, 2, 0 },
		     (uint32_t[]){ 16400, 4096, 4096, 8192 });
}

BUILTIN_CASE(a_queue_beyond_the_abi_is_refused, "lets the size wrap")
{
	struct rig *rig = RIG();

	assert_refused(rig_add_qp(rig, 0x104, (struct ibv_qp_cap){ .max_send_wr = 1 << 26 }),
		       EINVAL);
	assert_refused(rig_add_qp(rig, 0x104, (struct ibv_qp_cap){ 1, 1, 1, UINT32_MAX, 0 }),
		       EINVAL);
	assert_refused(ibv_create_cq(rig->context, -1, NULL, NULL, 0), EINVAL);
}

TEST_CASE(a_new_qp_has_a_rollback_block_and_its_receive_id_as_number)
{
	struct rig *rig = RIG();

	assert_words(rig->rollback, "4B424C52 10 0 0");
	assert_int_equal(rig->qp->qp_num, 0x100);
}

TEST_CASE(a_second_qp_with_the_same_ids_is_undone)
{
	struct rig *rig = RIG();
	int objects = stand_in.live_objects;

	assert_null(rig_add_qp(rig, RECV_ID, small));
	if (provider_since(UINT_MAX)) /* the stock provider's cleanup calls a method that verbsim
					 refuses */
		assert_int_equal(errno, EBUSY);
	assert_int_equal(stand_in.live_objects, objects);

	assert_int_equal(post_sends(rig, 1), 0);
	acknowledge(rig, FIRST_PSN);
	rig_expect_completion(rig, 1, IBV_WC_SUCCESS);
}

TEST_CASE(qps_are_found_all_over_the_id_space)
{
	static const uint32_t qpns[] = { 0x4, 0xffc, 0x1000, 0x1100, 0x800100, 0xfffefc };
	struct ibv_qp *qps[ARRAY_SIZE(qpns)];
	struct rig *rig = RIG();

	for (size_t i = 0; i < ARRAY_SIZE(qpns); i++) {
		struct ibv_recv_wr wr = { .wr_id = i }, *bad;

		qps[i] = rig_add_qp(rig, qpns[i], small);
		assert_int_equal(qp_move(qps[i], IBV_QPS_INIT), 0);
		assert_int_equal(ibv_post_recv(qps[i], &wr, &bad), 0);
	}
	for (size_t i = 0; i < ARRAY_SIZE(qpns); i++) {
		write_cqe(rig->recv_cq,
			  (struct mana_cqe){ .kind = MANA_CQE_SEND, .owner = qpns[i] });
		assert_int_equal(rig_expect_completion(rig, i, IBV_WC_SUCCESS).qp_num, qpns[i]);
		assert_int_equal(ibv_destroy_qp(qps[i]), 0);
	}
}

TEST_CASE(what_the_kernel_refuses_changes_nothing)
{
	struct rig *rig = RIG();

	stand_in.error = ENOSPC;
	assert_refused(ibv_create_cq(rig->context, 1, NULL, NULL, 0), ENOSPC);
	stand_in.error = ENOSPC;
	assert_refused(rig_add_qp(rig, 0x104, small), ENOSPC);

	assert_int_equal(post_sends(rig, 1), 0);
	stand_in.error = EINVAL;
	assert_int_equal(qp_move(rig->qp, IBV_QPS_RESET), EINVAL);
	assert_int_equal(rig->qp->state, IBV_QPS_RTS);
	acknowledge(rig, FIRST_PSN);
	rig_expect_completion(rig, 1, IBV_WC_SUCCESS);
}

BUILTIN_CASE(a_qp_or_cq_that_cannot_be_destroyed_goes_on_working,
	     "forgets the QP before it asks the kernel")
{
	struct rig *rig = RIG();

	stand_in.error = EBUSY;
	assert_int_equal(ibv_destroy_qp(rig->qp), EBUSY);
	stand_in.error = EBUSY;
	assert_int_equal(ibv_destroy_cq(rig->send_cq->cq), EBUSY);
	assert_int_equal(post_sends(rig, 1), 0);
	acknowledge(rig, FIRST_PSN);
	rig_expect_completion(rig, 1, IBV_WC_SUCCESS);
}

static struct ibv_qp_init_attr_ex qp_attr(const struct rig *rig, enum ibv_qp_type type)
{
	return (struct ibv_qp_init_attr_ex){ .send_cq = rig->send_cq->cq,
					     .recv_cq = rig->recv_cq->cq,
					     .cap = small,
					     .qp_type = type,
					     .comp_mask = IBV_QP_INIT_ATTR_PD,
					     .pd = rig->pd };
}

TEST_CASE(only_plain_connected_qps_are_made)
{
	static const enum ibv_qp_type others[] = { IBV_QPT_UD, IBV_QPT_XRC_SEND, IBV_QPT_DRIVER };
	struct rig *rig = RIG();
	struct ibv_qp_init_attr_ex attr;
	struct ibv_qp *qp;

	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		attr = qp_attr(rig, others[i]);
		assert_refused(ibv_create_qp_ex(rig->context, &attr), EOPNOTSUPP);
	}
	attr = qp_attr(rig, IBV_QPT_RC);
	stand_in.qp_ids = (struct mana_rc_qp_reply){ { 8, 9, 5, 4 } };
	qp = ibv_create_qp_ex(rig->context, &attr);
	assert_non_null(qp);
	assert_null(ibv_qp_to_qp_ex(qp));
	assert_int_equal(ibv_destroy_qp(qp), 0);

	attr.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	attr.send_ops_flags = IBV_QP_EX_WITH_SEND;
	assert_refused(ibv_create_qp_ex(rig->context, &attr), EOPNOTSUPP);
}

TEST_CASE(the_verbs_that_mana_lacks_are_refused)
{
	struct rig *rig = RIG();
	struct ibv_cq_init_attr_ex cq_attr = { .cqe = 1 };
	struct ibv_srq_init_attr srq_attr = { .attr = { .max_wr = 1, .max_sge = 1 } };
	struct ibv_ah_attr ah_attr = { .is_global = true, .port_num = 1 };
	struct ibv_xrcd_init_attr xrcd_attr = { 0 };
	struct ibv_td_init_attr td_attr = { 0 };
	struct ibv_flow_attr flow_attr = { 0 };
	union ibv_gid group = { .raw = { 0xff } };

	assert_refused(ibv_create_cq_ex(rig->context, &cq_attr), EOPNOTSUPP);
	assert_refused(ibv_create_srq(rig->pd, &srq_attr), EOPNOTSUPP);
	assert_refused(ibv_create_ah(rig->pd, &ah_attr), EOPNOTSUPP);
	assert_refused(ibv_open_xrcd(rig->context, &xrcd_attr), EOPNOTSUPP);
	assert_refused(ibv_alloc_td(rig->context, &td_attr), EOPNOTSUPP);
	assert_refused(ibv_create_flow(rig->qp, &flow_attr), EOPNOTSUPP);
	assert_int_equal(ibv_resize_cq(rig->send_cq->cq, 128), EOPNOTSUPP);
	assert_int_equal(ibv_attach_mcast(rig->qp, &group, 0), EOPNOTSUPP);
}

BUILTIN_CASE(the_ethernet_functions_queues_are_refused, "makes them")
{
	struct rig *rig = RIG();
	struct ibv_qp_init_attr_ex attr = qp_attr(rig, IBV_QPT_RAW_PACKET);
	struct ibv_wq_init_attr wq_attr = { .max_wr = 1, .pd = rig->pd, .cq = rig->recv_cq->cq };
	struct manadv_obj objects = { .qp.in = rig->qp };

	assert_refused(ibv_create_qp_ex(rig->context, &attr), EOPNOTSUPP);
	attr.comp_mask |= IBV_QP_INIT_ATTR_IND_TABLE | IBV_QP_INIT_ATTR_RX_HASH;
	assert_refused(ibv_create_qp_ex(rig->context, &attr), EOPNOTSUPP);
	assert_refused(ibv_create_wq(rig->context, &wq_attr), EOPNOTSUPP);
	assert_int_equal(manadv_init_obj(&objects, MANADV_OBJ_QP), EOPNOTSUPP);
	assert_int_equal(manadv_init_obj(&objects, MANADV_OBJ_RWQ), EOPNOTSUPP);
}

TEST_CASE(a_parent_domain_stands_for_its_pd)
{
	struct rig *rig = RIG();
	struct ibv_parent_domain_init_attr attr = {
		.pd = rig->pd,
		.comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT,
	};
	struct ibv_pd *parent = ibv_alloc_parent_domain(rig->context, &attr);

	assert_non_null(parent);
	assert_int_equal(parent->handle, rig->pd->handle);
	assert_int_equal(ibv_dealloc_pd(parent), 0);
	attr.comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS;
	assert_refused(ibv_alloc_parent_domain(rig->context, &attr), EOPNOTSUPP);
}

static struct manadv_cq describe(struct ibv_cq *cq)
{
	struct manadv_cq description = { 0 };
	struct manadv_obj objects = { .cq = { cq, &description } };

	assert_int_equal(manadv_init_obj(&objects, MANADV_OBJ_CQ), 0);
	return description;
}

TEST_CASE(manadv_describes_a_cq)
{
	struct rig *rig = RIG();
	struct manadv_cq description = describe(rig->send_cq->cq);

	assert_ptr_equal(description.buf, rig->send_cq->entries);
	assert_int_equal(description.count, 64);
	assert_int_equal(description.cq_id, CQ_ID);
	assert_int_equal(manadv_init_obj(&(struct manadv_obj){ 0 }, 0), 0);
	assert_int_equal(manadv_init_obj(&(struct manadv_obj){ 0 }, 0x10), EINVAL);
}

static uint32_t number_of(struct ibv_pd *pd)
{
	struct manadv_pd description = { 0 };
	struct manadv_obj objects = { .pd = { pd, &description } };

	assert_non_null(pd);
	assert_int_equal(manadv_init_obj(&objects, MANADV_OBJ_PD), 0);
	return description.pdn;
}

TEST_CASE(each_pd_has_a_number_which_is_short_only_on_request)
{
	struct ibv_context *context = device_open("mana_0");
	uint32_t first = number_of(manadv_alloc_pd(context, MANADV_PD_FLAGS_SHORT_PDN));
	uint32_t second =
		number_of(manadv_alloc_pd(device_open("mana_0"), MANADV_PD_FLAGS_SHORT_PDN));
	uint32_t plain = number_of(ibv_alloc_pd(context));

	assert_in_range(first, 1, UINT16_MAX);
	assert_in_range(second, 1, UINT16_MAX);
	assert_int_not_equal(first, second);
	assert_true(plain > UINT16_MAX);
	assert_true(number_of(manadv_alloc_pd(context, 0)) > plain);
}

TEST_CASE(a_short_number_that_is_in_use_is_passed_over)
{
	struct ibv_context *context = device_open("mana_0");
	uint32_t kept = number_of(manadv_alloc_pd(context, MANADV_PD_FLAGS_SHORT_PDN));

	for (uint32_t i = 0; i <= UINT16_MAX; i++) {
		struct ibv_pd *pd = manadv_alloc_pd(context, MANADV_PD_FLAGS_SHORT_PDN);

		assert_int_not_equal(number_of(pd), kept);
		assert_int_equal(ibv_dealloc_pd(pd), 0);
	}
}

struct allocation {
	void *memory;
	size_t size;
	bool is_refused;
};

static void *lend(size_t size, void *data)
{
	struct allocation *allocation = data;

	allocation->size = size;
	allocation->memory = allocation->is_refused ? NULL : aligned_alloc(4096, size);
	return allocation->memory;
}

static void take_back(void *memory, void *data)
{
	struct allocation *allocation = data;

	assert_ptr_equal(memory, allocation->memory);
	free(memory);
	allocation->memory = NULL;
}

/* The stand-in gives such a CQ no id, as the Ethernet function's driver does. */
TEST_CASE(allocators_make_ethernet_cqs)
{
	struct rig *rig = RIG();
	struct allocation allocation = { 0 };
	struct manadv_ctx_allocators allocators = { lend, take_back, &allocation };
	struct ibv_cq *cq;

	assert_int_equal(manadv_set_context_attr(rig->context, 1, &allocators), EOPNOTSUPP);
	assert_int_equal(manadv_set_context_attr(rig->context, 0, &allocators), 0);
	cq = ibv_create_cq(rig->context, 100, NULL, NULL, 0);
	assert_int_equal(allocation.size, 8192);
	assert_int_equal(stand_in.cq_depth, 100);
	assert_int_equal(stand_in.cq.comp_mask, 0);
	assert_ptr_equal(describe(cq).buf, allocation.memory);
	assert_int_equal(describe(cq).count, 100);
	assert_int_equal(describe(cq).cq_id, MANA_CQ_NO_ID);
	assert_int_equal(ibv_req_notify_cq(cq, false), -EINVAL);
	assert_int_equal(ibv_destroy_cq(cq), 0);
	assert_null(allocation.memory);

	stand_in.error = ENOSPC;
	assert_refused(ibv_create_cq(rig->context, 100, NULL, NULL, 0), ENOSPC);
	assert_null(allocation.memory);
	allocation.is_refused = true;
	assert_refused(ibv_create_cq(rig->context, 100, NULL, NULL, 0), ENOMEM);
}

BUILTIN_CASE(manadv_refuses_another_adapter, "takes any context for its own")
{
	struct manadv_ctx_allocators allocators = { 0 };

	assert_int_equal(manadv_set_context_attr(device_open("efa_0"), 0, &allocators), EOPNOTSUPP);
}
