/* What UC and UD do with a message that its receive cannot hold, or of another type of GID. */
#include <stdio.h>

#include "sim/rc_script.h"
#include "transport/ib/psn.h"
#include "transport/uc/uc.h"
#include "transport/ud/ud.h"

enum {
	DEPTH = 4,
	QPN = 0x100,
	QKEY = 0x1234,
	RECEIVE_LENGTH = MTU + 10,
};

/* Side 0 sends. Side 1 has endless receives, numbered from 0, which all use one buffer. */
struct rig {
	struct sim_network network;
	struct job_memory memory;
	struct host {
		struct uc_qp uc;
		struct ud_qp ud;
	} hosts[2];
	struct ib_sge buffer;
	const uint8_t *bytes;
	unsigned receives_taken;
	unsigned completed;
	struct ib_recv_completion completions[DEPTH];
};

static struct rig *rig;

static enum ib_status take_receive(struct unreliable_qp *qp, struct ib_receive *receive)
{
	(void)qp;
	*receive = (struct ib_receive){ .cookie = rig->receives_taken++,
					.buffers = { &rig->buffer, 1 } };
	return IB_OK;
}

/* The sender never learns what became of its message. */
static void sent(struct unreliable_qp *qp, const struct ib_request *request, enum ib_status status)
{
	(void)qp;
	(void)request;
	assert_int_equal(status, IB_OK);
}

static void progressed(struct unreliable_qp *qp)
{
	(void)qp;
}

static struct path *find_path(struct ud_qp *qp, const struct ib_request *request, uint64_t *next)
{
	(void)request;
	return *next ? NULL : container_of(qp, struct host, ud)->uc.path;
}

static void receive(struct sim_end *end, const struct rx_packet *rx_packet)
{
	struct ib_recv_completion *completion = &rig->completions[rig->completed];
	struct host *host = &rig->hosts[end->side];
	struct ib_packet packet;
	struct ud_av av;

	assert_in_range(rig->completed, 0, DEPTH - 1);
	assert_true(ib_parse(&end->path, rx_packet, &packet));
	if (packet.row->headers & IB_DETH) {
		assert_true(ud_av_take(&packet, &av));
		rig->completed += ud_receive(&host->ud, &packet, &av, completion);
	} else {
		rig->completed += uc_receive(&host->uc, &packet, completion);
	}
}

static void resume(struct sim_end *end)
{
	(void)end;
}

static void describe(struct sim_end *sender, const struct sim_record *record, char *text,
		     size_t size)
{
	(void)sender;
	snprintf(text, size, "opcode %#x", record->header[0]);
}

static void free_qp(void *qp)
{
	unreliable_free(qp);
}

static void ready(struct unreliable_qp *qp, bool fails_short_receives)
{
	qp->psn_mask = PSN_MASK_24;
	qp->mtu = rc_rig_attr().mtu;
	qp->fails_short_receives = fails_short_receives;
	suite_defer(free_qp, qp);
}

static void set_up(bool fails_short_receives)
{
	static const struct sim_ops sim_ops = { receive, resume, describe };
	static const struct unreliable_ops ops = { take_receive, sent, progressed, NULL };
	struct ib_request *unsent = suite_alloc(sizeof(*unsent) + sizeof(unsent->sges[0]));
	const struct job *room;

	rig = suite_alloc(sizeof(*rig));
	sim_init(&rig->network, &sim_ops);
	job_memory_init(&rig->memory);
	room = job_create(&rig->memory, NULL,
			  (struct job_plan){ IB_WRITE, .length = RECEIVE_LENGTH }, unsent);
	rig->buffer = room->target.sges[0];
	rig->bytes = room->target.bytes[0];
	for (unsigned side = 0; side < ARRAY_SIZE(rig->hosts); side++) {
		struct host *host = &rig->hosts[side];

		assert_int_equal(uc_init(&host->uc, &ops, &rig->memory.base, DEPTH, 1), 0);
		assert_int_equal(ud_init(&host->ud, &ops, find_path, &rig->memory.base, DEPTH, 1),
				 0);
		ready(&host->uc.base, fails_short_receives);
		ready(&host->ud.base, fails_short_receives);
		host->uc.path = &rig->network.ends[side].path;
		host->ud.qkey = QKEY;
	}
}

/* Sends a message that needs `room` bytes of its receive. */
static const struct job *send_message(enum ibv_qp_type type, uint32_t room)
{
	struct unreliable_qp *qp =
		type == IBV_QPT_UD ? &rig->hosts[0].ud.base : &rig->hosts[0].uc.base;
	struct ib_request *request = request_queue_reserve(&qp->queue, 1);
	const struct job_plan plan = { IB_SEND,
				       .length = type == IBV_QPT_UD ? room - UD_GRH_SIZE : room };
	const struct job *job = job_create(&rig->memory, NULL, plan, request);
	struct ud_av *av = suite_alloc(sizeof(*av));

	*av = ud_av_for(&(struct ib_uverbs_qp_dest){ 0 }, &(union ibv_gid){ 0 });
	if (type == IBV_QPT_UD)
		ud_address(request, av, QPN, QKEY);
	request_queue_push(&qp->queue, request);
	unreliable_doorbell(qp);
	sim_run_until_idle(&rig->network);
	return job;
}

/* A message that just fits must complete this receive, and no other. */
static void assert_next_fills(enum ibv_qp_type type, unsigned number)
{
	const struct job *job = send_message(type, RECEIVE_LENGTH);

	assert_int_equal(rig->completed, number + 1);
	assert_int_equal(rig->completions[number].cookie, number);
	assert_int_equal(rig->completions[number].status, IB_OK);
	assert_int_equal(rig->completions[number].length, RECEIVE_LENGTH);
	assert_memory_equal(rig->bytes + RECEIVE_LENGTH - job->plan.length, job->original,
			    job->plan.length);
}

static const struct {
	enum ibv_qp_type type;
	uint32_t room;
} too_long[] = {
	{ IBV_QPT_UD, RECEIVE_LENGTH + 1 },
	{ IBV_QPT_UC, RECEIVE_LENGTH + 1 },
	{ IBV_QPT_UC, 4 * MTU }, /* more packets follow the one that does not fit */
};

static void too_long_a_message_can_be_dropped_and_leave_its_receive(NO_STATE)
{
	for (size_t i = 0; i < ARRAY_SIZE(too_long); i++) {
		set_up(false);
		send_message(too_long[i].type, too_long[i].room);
		assert_int_equal(rig->completed, 0);
		assert_next_fills(too_long[i].type, 0);
	}
}

static void too_long_a_message_can_fail_its_receive_and_no_other(NO_STATE)
{
	for (size_t i = 0; i < ARRAY_SIZE(too_long); i++) {
		set_up(true);
		send_message(too_long[i].type, too_long[i].room);
		assert_int_equal(rig->completed, 1);
		assert_int_equal(rig->completions[0].cookie, 0);
		assert_int_equal(rig->completions[0].status, IB_LOCAL_LENGTH);
		assert_next_fills(too_long[i].type, 1);
	}
}

static void uc_hears_only_its_own_type_of_gid(NO_STATE)
{
	set_up(true);
	rig->hosts[0].uc.gid_type = IB_GID_ROCE_V1;
	send_message(IBV_QPT_UC, 8);
	assert_int_equal(rig->receives_taken, 0);
	assert_int_equal(sim_count(&rig->network, 1, COUNTER_DROP_UNDELIVERABLE), 1);
	rig->hosts[1].uc.gid_type = IB_GID_ROCE_V1;
	assert_next_fills(IBV_QPT_UC, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(too_long_a_message_can_be_dropped_and_leave_its_receive),
		TEST(too_long_a_message_can_fail_its_receive_and_no_other),
		TEST(uc_hears_only_its_own_type_of_gid),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
