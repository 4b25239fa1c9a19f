/* Faults of verbs, of requests and of the adapter itself: all that depends on the providers. */
#include <unistd.h>

#include "features/faults/rig.h"

static struct ibv_mr *register_bytes(const struct end *end, size_t offset, size_t length)
{
	return ibv_reg_mr(end->pd, end->memory + offset, length, IBV_ACCESS_LOCAL_WRITE);
}

static struct ibv_qp *add_qp(const struct end *end)
{
	struct ibv_qp_init_attr attr = { .qp_type = adapter_has(HAS_UD) ? IBV_QPT_UD : IBV_QPT_RC,
					 .send_cq = end->send_cq,
					 .recv_cq = end->send_cq,
					 .cap = { 2, 2, 1, 1, 0 } };

	return ibv_create_qp(end->pd, &attr);
}

TEST_CASE(only_the_nth_call_fails)
{
	struct rig *rig = rig_new();

	inject(NEAR, "fail=reg_mr,nth=2,errno=EPERM");
	assert_non_null(register_bytes(rig->far, 0, 1));
	assert_non_null(register_bytes(rig->near, 0, 1));
	assert_refused(register_bytes(rig->near, 0, 1), EPERM);
	assert_non_null(register_bytes(rig->near, 0, 1));
	assert_int_equal(rig_count(rig, NEAR, COUNTER_FAULT_FAILED_VERBS), 1);
}

TEST_CASE(control_verbs_fail_and_change_nothing)
{
	struct rig *rig = rig_new();
	struct end *near = rig->near;
	struct ibv_port_attr port;

	inject(NEAR, "fail=open_device,errno=ENODEV");
	assert_refused(ibv_open_device(near->context->device), ENODEV);
	inject(NEAR, "fail=alloc_pd");
	assert_refused(ibv_alloc_pd(near->context), ENOMEM);
	inject(NEAR, "fail=create_cq,errno=EAGAIN");
	assert_refused(ibv_create_cq(near->context, 1, NULL, NULL, 0), EAGAIN);
	inject(NEAR, "fail=query_port,errno=EIO");
	assert_int_equal(ibv_query_port(near->context, 1, &port), EIO);
	inject(NEAR, "fail=modify_qp,errno=ETIMEDOUT");
	assert_int_equal(qp_move(near->qp, IBV_QPS_ERR), ETIMEDOUT);
	inject(NEAR, "fail=dereg_mr,errno=EBUSY");
	assert_int_equal(ibv_dereg_mr(near->mr), EBUSY);
	rig_exchange(rig, 2);
	/* Last, since rdma-core's libmana forgets the QP whatever the kernel says. */
	inject(NEAR, "fail=destroy_qp,errno=EBUSY");
	assert_int_equal(ibv_destroy_qp(near->qp), EBUSY);
}

TEST_CASE(locked_memory_is_counted_in_pages)
{
	struct rig *rig = rig_new();
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	struct ibv_mr *two_pages;

	/* MANA's queues are locked too. */
	assert_int_equal(ibv_destroy_qp(rig->near->qp), 0);
	assert_int_equal(ibv_destroy_cq(rig->near->send_cq), 0);
	inject(NEAR, "memlock=%zu", RIG_MEMORY + 2 * page);
	assert_refused(register_bytes(rig->near, 1, 2 * page), ENOMEM);
	two_pages = register_bytes(rig->near, page - 1, 2);
	assert_non_null(two_pages);
	assert_refused(register_bytes(rig->near, 0, 1), ENOMEM);
	assert_int_equal(ibv_dereg_mr(two_pages), 0);
	assert_non_null(register_bytes(rig->near, 0, 2 * page));
}

TEST_CASE(smaller_limits_are_reported_and_kept)
{
	struct rig *rig = rig_new();
	struct end *near = rig->near;
	struct ibv_srq_init_attr srq = { .attr = { .max_wr = 1, .max_sge = 1 } };
	struct ibv_device_attr device;

	inject(NEAR, "max_pd=1,max_mr=1,max_cq=1,max_qp=2,max_ah=0,max_srq=0");
	assert_int_equal(ibv_query_device(near->context, &device), 0);
	assert_true(device.max_pd == 1 && device.max_mr == 1 && device.max_cq == 1 &&
		    device.max_qp == 2 && device.max_ah == 0 && device.max_srq == 0);
	assert_refused(ibv_alloc_pd(near->context), ENOMEM);
	assert_refused(register_bytes(near, 0, 1), ENOMEM);
	assert_refused(ibv_create_cq(near->context, 1, NULL, NULL, 0), ENOMEM);
	assert_non_null(add_qp(near));
	assert_refused(add_qp(near), ENOMEM);
	if (adapter_has(HAS_UD))
		assert_refused(ibv_create_ah(near->pd, &near->attr.ah_attr), ENOMEM);
	if (adapter_has(HAS_SRQ))
		assert_refused(ibv_create_srq(near->pd, &srq), ENOMEM);
}

/* EFA's QP goes on; an RC QP is in error, and flushes the rest. */
static void assert_second_request_ends_with(const char *name, enum ibv_wc_status status)
{
	struct rig *rig = rig_new();
	uint32_t first = rig->sent;
	struct ibv_wc wc[3];

	inject(NEAR, "status=%s,nth=2", name);
	rig_send(rig);
	wc[0] = cq_next(rig->near->send_cq);
	rig_send(rig);
	rig_send(rig);
	wc[1] = cq_next(rig->near->send_cq);
	wc[2] = cq_next(rig->near->send_cq);
	for (uint32_t i = 0; i < ARRAY_SIZE(wc); i++)
		assert_int_equal(wc[i].wr_id, first + i);
	assert_int_equal(wc[0].status, IBV_WC_SUCCESS);
	assert_int_equal(wc[1].status, status);
	assert_int_equal(wc[1].vendor_err, traits()->vendor_errors[status]);
	assert_int_equal(wc[2].status,
			 adapter_does(SURVIVES_ERRORS) ? IBV_WC_SUCCESS : IBV_WC_WR_FLUSH_ERR);
	if (adapter_has(HAS_QUERY_QP))
		assert_int_equal(qp_query(rig->near->qp, IBV_QP_STATE).qp_state,
				 adapter_does(SURVIVES_ERRORS) ? IBV_QPS_RTS : IBV_QPS_ERR);
	assert_int_equal(rig_count(rig, NEAR, COUNTER_FAULT_FAILED_REQUESTS), 1);
}

#define STATUS(name) #name, IBV_WC_##name

TEST_CASE(a_request_ends_with_each_status_and_its_vendor_code)
{
	static const struct {
		const char *name;
		enum ibv_wc_status status;
		enum ibv_qp_type only_on; /* 0 for both RC and SRD */
	} rows[] = {
		{ STATUS(LOC_LEN_ERR), 0 },
		{ STATUS(LOC_QP_OP_ERR), 0 },
		{ STATUS(LOC_PROT_ERR), 0 },
		{ STATUS(REM_INV_REQ_ERR), 0 },
		{ STATUS(REM_ACCESS_ERR), 0 },
		{ STATUS(REM_OP_ERR), 0 },
		{ STATUS(RNR_RETRY_EXC_ERR), 0 },
		{ STATUS(RETRY_EXC_ERR), IBV_QPT_RC },
		{ STATUS(BAD_RESP_ERR), IBV_QPT_DRIVER },
		{ STATUS(REM_INV_RD_REQ_ERR), IBV_QPT_DRIVER },
		{ STATUS(REM_ABORT_ERR), IBV_QPT_DRIVER },
		{ STATUS(RESP_TIMEOUT_ERR), IBV_QPT_DRIVER },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		if (!rows[i].only_on || rows[i].only_on == reliable_qp_type(traits()))
			assert_second_request_ends_with(rows[i].name, rows[i].status);
}

TEST_CASE_IF(adapter_has(HAS_UD), a_datagram_fails_only_as_one_could)
{
	struct end_pair pair = PAIR(.type = IBV_QPT_UD);

	inject(NEAR, "status=REM_ACCESS_ERR");
	inject(NEAR, "status=LOC_PROT_ERR,nth=2");
	POST(pair.near, IBV_WR_SEND, .length = 1);
	cq_next_success(pair.near->send_cq);
	POST(pair.near, IBV_WR_SEND, .length = 1);
	expect_completion(pair.near->send_cq, 0, IBV_WC_LOC_PROT_ERR);
	assert_int_equal(end_state(pair.near),
			 adapter_does(SURVIVES_ERRORS) ? IBV_QPS_RTS : IBV_QPS_SQE);
}

TEST_CASE(a_fatal_error_breaks_the_context_for_good)
{
	struct rig *rig = rig_new();
	struct end *far = rig->far;

	RECEIVE(far, .length = 1);
	inject(FAR, "fatal");
	if (adapter_does(FAILS_QPS_ON_FATAL_ERROR))
		expect_async_event(far->context, IBV_EVENT_QP_FATAL);
	expect_async_event(far->context, IBV_EVENT_DEVICE_FATAL);
	assert_int_equal(cq_next(far->recv_cq).status, IBV_WC_WR_FLUSH_ERR);
	assert_refused(ibv_alloc_pd(far->context), EIO);
	assert_refused(ibv_open_device(far->context->device), EIO);
	assert_no_async_event(rig->near->context);

	inject(FAR, "clear");
	assert_refused(ibv_alloc_pd(far->context), EIO);
	assert_int_equal(ibv_destroy_qp(far->qp), 0);
	rig_exchange(rig_new(), 2);
}

TEST_CASE(a_fault_comes_on_time_to_a_process_without_qps)
{
	struct ibv_context *context = device_open(device_name(NEAR));
	uint64_t start_ns = clock_now_ns();

	inject(NEAR, "fatal,after=30ms,for=1us");
	expect_async_event(context, IBV_EVENT_DEVICE_FATAL);
	assert_true(clock_now_ns() - start_ns >= 30 * NS_PER_MS);
}
