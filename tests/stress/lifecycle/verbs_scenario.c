#include "pair/must.h"
#include "pair/pattern.h"
#include "stress/lifecycle/scenarios.h"
#include "util/bits.h"
#include "util/entropy.h"

enum {
	DEPTH = 4,
	/* Enough for TID RDMA, and for a payload to go by reference. */
	MEMORY_BYTES = 256 << 10,
	DATAGRAM_BYTES = 1000,
	GRH_BYTES = 40,
	GROUP_LID = 0xc001,
	GROUP_QPN = 0xffffff,
};

#define LOST_DATAGRAM_NS (50 * NS_PER_MS)

void send_verified(struct endpoint *from, struct endpoint *to, uint32_t length, bool sleeps)
{
	uint64_t seed = entropy_draw();

	pattern_fill(from->memory, length, seed);
	end_post_receive(to, 0, 0, length);
	end_post(from, (struct ibv_send_wr){ .opcode = IBV_WR_SEND }, 0, length);
	cq_take(from->cq, sleeps);
	if (cq_take(to->cq, sleeps).byte_len != length)
		errx(EXIT_FAILURE, "a message of %u bytes has changed its length", length);
	expect_pattern(to->memory, length, seed);
}

static void move_verified(struct endpoint ends[2], enum ibv_wr_opcode opcode, uint32_t length,
			  bool sleeps)
{
	int source = opcode == IBV_WR_RDMA_READ;
	uint64_t seed = entropy_draw();

	pattern_fill(ends[source].memory, length, seed);
	end_post(&ends[0], (struct ibv_send_wr){ .opcode = opcode }, 0, length);
	cq_take(ends[0].cq, sleeps);
	expect_pattern(ends[!source].memory, length, seed);
}

static void add_atomically(struct endpoint ends[2], bool sleeps)
{
	const uint64_t *found = (uint64_t *)ends[0].memory;
	uint64_t *target = (uint64_t *)ends[1].memory;

	*target = 40;
	end_post(&ends[0],
		 (struct ibv_send_wr){ .opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
				       .wr.atomic.compare_add = 2 },
		 0, sizeof(*target));
	cq_take(ends[0].cq, sleeps);
	if (*found != 40 || *target != 42)
		errx(EXIT_FAILURE, "an atomic addition went wrong");
}

/* Each QP has its own group, so that other threads' QPs do not receive its datagrams. */
static union ibv_gid group_of(const struct ibv_qp *qp)
{
	return (union ibv_gid){ .global = { htobe64(UINT64_C(0xff12) << 48), (uintptr_t)qp } };
}

static int leave_group(struct ibv_qp *qp)
{
	union ibv_gid group = group_of(qp);

	return ibv_detach_mcast(qp, &group, GROUP_LID);
}

/* A datagram may be lost to the failure. */
static void send_until_heard(struct endpoint *end)
{
	uint64_t sent_ns = 0;
	uint64_t deadline_ns = scope_deadline_ns();
	struct ibv_wc wc;

	while (!endpoint_poll(end, &wc, 1) || wc.opcode != IBV_WC_RECV) {
		if (!sent_ns ||
		    (scope_has_met_failure() && clock_now_ns() > sent_ns + LOST_DATAGRAM_NS)) {
			end_post(end, (struct ibv_send_wr){ .opcode = IBV_WR_SEND }, 0,
				 DATAGRAM_BYTES);
			sent_ns = clock_now_ns();
		}
		scope_check_deadline(deadline_ns, "a datagram");
	}
}

/* A member of a group receives its own sends. */
static void multicast(void *argument)
{
	const struct endpoint *beside = argument;
	struct ibv_ah_attr route = { .is_global = 1, .dlid = GROUP_LID, .port_num = ENDPOINT_PORT };
	struct endpoint end;

	end_open(&end, beside->context, beside->kind->model, DEPTH, GRH_BYTES + 2 * DATAGRAM_BYTES);
	end_create_qp(&end, IBV_QPT_UD, NULL);
	end_aim(&end, &end);
	route.grh.dgid = group_of(end.qp);
	end.ah = MAKE(ibv_create_ah(end.pd, &route), ibv_destroy_ah);
	end.peer.qp_num = GROUP_QPN;
	DO(ibv_attach_mcast(end.qp, &route.grh.dgid, GROUP_LID));
	DEFER(leave_group, end.qp);

	pattern_fill(end.memory, DATAGRAM_BYTES, end.qp->qp_num);
	end_post_receive(&end, 0, DATAGRAM_BYTES, GRH_BYTES + DATAGRAM_BYTES);
	send_until_heard(&end);
	expect_pattern(end.memory + DATAGRAM_BYTES + GRH_BYTES, DATAGRAM_BYTES, end.qp->qp_num);
}

static void use_optional_verbs(struct endpoint ends[2], unsigned features, bool sleeps)
{
	struct ibv_srq_attr larger = { .max_wr = 2 * DEPTH };

	if (features & HAS_ATOMICS)
		add_atomically(ends, sleeps);
	if (features & HAS_CQ_RESIZE)
		DO(ibv_resize_cq(ends[0].cq, 2 * ends[0].cq->cqe));
	if (features & HAS_SRQ_RESIZE)
		DO(ibv_modify_srq(ends[1].qp->srq, &larger, IBV_SRQ_MAX_WR));
	if (features & (HAS_CQ_RESIZE | HAS_SRQ_RESIZE))
		send_verified(&ends[0], &ends[1], DATAGRAM_BYTES, sleeps);
	if (features & HAS_MULTICAST)
		scope_run(multicast, &ends[0]);
}

static void query(const struct endpoint *end)
{
	struct ibv_device_attr_ex device;
	__be16 pkey;

	DO(ibv_query_device_ex(end->context, NULL, &device));
	DO_ERRNO(ibv_query_pkey(end->context, ENDPOINT_PORT, 0, &pkey));
}

void verbs_scenario(void *argument)
{
	static const uint32_t send_lengths[] = { 4000, 8, 8192, 100 };
	static const uint32_t rdma_lengths[] = { MEMORY_BYTES, 8, 20000, 3000 };
	struct scenario scenario = *(struct scenario *)argument;
	const struct adapter_traits *adapter = scenario.traits;
	struct endpoint ends[2];

	if (!scenario.contexts[0])
		open_both(scenario.contexts);
	for (int i = 0; i < 2; i++) {
		end_open(&ends[i], scenario.contexts[i], adapter->model, DEPTH, MEMORY_BYTES);
		end_create_qp(&ends[i], reliable_qp_type(adapter),
			      i && (adapter->features & HAS_SRQ) ? end_create_srq(&ends[i]) : NULL);
	}
	end_aim(&ends[0], &ends[1]);
	end_aim(&ends[1], &ends[0]);
	for (unsigned round = 0; round < scenario.rounds; round++) {
		uint32_t send_length = send_lengths[round % ARRAY_SIZE(send_lengths)];
		uint32_t rdma_length = rdma_lengths[round % ARRAY_SIZE(rdma_lengths)];

		send_verified(&ends[0], &ends[1], send_length, scenario.sleeps);
		send_verified(&ends[1], &ends[0], send_length, scenario.sleeps);
		move_verified(ends, IBV_WR_RDMA_WRITE, rdma_length, scenario.sleeps);
		move_verified(ends, IBV_WR_RDMA_READ, rdma_length, scenario.sleeps);
	}
	use_optional_verbs(ends, adapter->features, scenario.sleeps);
	query(&ends[0]);
}
