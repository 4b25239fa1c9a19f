#include "fuzz/live/program.h"

#include <poll.h>
#include <unistd.h>

#include "fuzz/live/arena.h"
#include "fuzz/live/machine.h"
#include "fuzz/live/work.h"
#include "kernel/doorbell.h"
#include "support/bytes.h"
#include "support/suite.h"

enum {
	/* Large ones have room for TID RDMA; all but small ones, for payloads sent by reference. */
	SMALL_REGION = 1001,
	USUAL_REGION = 32 * 1024,
	LARGE_REGION = 520 * 1024,
	WAIT_LIMIT = 64,
};

const struct kit *program_pick_kit(void)
{
	static const struct kit *const kits[] = { &efa_kit, &mana_kit, &hfi1_kit, &roce_kit };

	return FUZZ_PICK(kits);
}

struct side *program_open(const struct kit *kit, enum fabric_link link)
{
	static struct side sides[2];

	machine_start(link);
	side_open(&sides[0], kit, machine_first_adapter(kit->model));
	side_open(&sides[1], kit, machine_any_adapter(kit->model));
	sides[0].peer = &sides[1];
	sides[1].peer = &sides[0];
	sides[0].mtu = sides[1].mtu = IBV_MTU_4096 - fuzz_below(IBV_MTU_4096);
	return sides;
}

static struct item *register_fully(struct side *side, const struct item *pd, struct iovec memory)
{
	enum {
		RDMA = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ
	};
	static const uint32_t rights[] = { RDMA | IBV_ACCESS_REMOTE_ATOMIC, RDMA,
					   IBV_ACCESS_LOCAL_WRITE };
	struct item *mr = NULL;

	for (size_t i = 0; !mr && i < ARRAY_SIZE(rights); i++)
		mr = side_reg_mr(side, pd, memory, rights[i] | side->kit->mr_access);
	return mr;
}

static struct iovec take_memory(size_t size)
{
	return (struct iovec){ arena_take(size, size % ARENA_PAGE), size };
}

struct item *program_add_region(struct side *side)
{
	static const size_t sizes[] = { USUAL_REGION, USUAL_REGION + 3, SMALL_REGION,
					LARGE_REGION };

	if (side->counts[KIND_MR] == SIDE_OBJECT_LIMIT)
		return NULL;
	return register_fully(side, side_pick(side, KIND_PD), take_memory(FUZZ_PICK(sizes)));
}

static void set_up_side(struct side *side)
{
	struct iovec foreign = take_memory(SMALL_REGION);
	struct iovec read_only = take_memory(SMALL_REGION);

	assert_true(side->kit->get_context(side));
	side_create_channel(side);
	assert_non_null(register_fully(side, side_alloc_pd(side), foreign));
	arena_withdraw(foreign.iov_base);
	/* Forgotten, so that nothing else is made in it. */
	side->counts[KIND_PD] = 0;
	assert_non_null(side_reg_mr(side, side_alloc_pd(side), read_only, 0));
	arena_freeze(read_only.iov_base);
	assert_non_null(program_add_region(side));
	assert_non_null(side_create_cq(side));
	side_create_ah(side, &side->peer->address);
	if (side->kit->create_srq && fuzz_one_in(2))
		assert_non_null(side_create_srq(side));
}

static bool connect_qp(struct item *qp)
{
	return side_modify_qp(qp, IBV_QPS_INIT) && side_modify_qp(qp, IBV_QPS_RTR) &&
	       side_modify_qp(qp, IBV_QPS_RTS);
}

static bool add_connection(struct side *side)
{
	enum ibv_qp_type type = FUZZ_PICK(side->kit->qp_types);
	struct item *own = side_create_qp(side, type);
	struct item *peer = side_create_qp(side->peer, type);

	if (!own || !peer)
		return false;
	own->peer = peer;
	peer->peer = own;
	return connect_qp(own) && connect_qp(peer);
}

void program_set_up(struct side sides[2])
{
	set_up_side(&sides[0]);
	set_up_side(&sides[1]);
	assert_true(add_connection(&sides[0]));
}

static void tell_of_posts(const struct item *qp)
{
	if (qp->side->reports & VERBSIM_REPORTS_POSTS)
		verbsim_sq_doorbell(qp->handle);
}

static void post_receive(struct item *qp, struct work work)
{
	qp->side->kit->post_receive(qp, &work);
	tell_of_posts(qp);
}

static void post_send(struct item *qp, struct work work)
{
	qp->side->kit->post_send(qp, &work);
	tell_of_posts(qp);
}

static void step_receive(struct side *side)
{
	struct item *qp = side_pick(side, KIND_QP);

	post_receive(qp, work_to_receive(side));
}

static void step_send(struct side *side)
{
	struct item *qp = side_pick(side, KIND_QP);

	post_send(qp, work_to_send(qp));
}

static void step_exchange(struct side *side)
{
	struct item *qp = side_pick(side, KIND_QP);

	post_receive(qp->peer, work_to_receive(qp->peer->side));
	post_send(qp, work_to_send(qp));
	machine_work();
}

/* A run of them, as a responder's grant covers. */
static void step_write_repeatedly(struct side *side)
{
	struct item *qp = side_pick(side, KIND_QP);
	struct work work = work_to_send(qp);

	work.opcode = IBV_WR_RDMA_WRITE;
	for (unsigned count = 3 + fuzz_below(4); count; count--) {
		post_send(qp, work);
		machine_settle();
	}
}

static void read_event(int fd)
{
	struct ib_uverbs_async_event_desc event;

	if (poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) > 0)
		assert_true(read(fd, &event, sizeof(event)) >= 0);
}

static void step_poll(struct side *side)
{
	struct item *cq = side_pick(side, KIND_CQ);
	bool arms = fuzz_one_in(2);

	read_event(side->channel);
	read_event(side->async_fd);
	side->kit->poll(cq, arms);
	if (arms && (side->reports & VERBSIM_REPORTS_ARMS))
		verbsim_cq_armed(cq->handle);
}

static void step_change_state(struct side *side)
{
	struct item *qp = side_pick(side, KIND_QP);

	side_modify_qp(qp, fuzz_below(IBV_QPS_ERR + 1));
}

static void step_reconnect(struct side *side)
{
	struct item *qp = side_pick(side, KIND_QP);

	side_modify_qp(qp, IBV_QPS_RESET);
	side_modify_qp(qp->peer, IBV_QPS_RESET);
	connect_qp(qp);
	if (qp->peer != qp)
		connect_qp(qp->peer);
}

/* Each list keeps a place for prove_alive(). */
static bool has_room(const struct side *side, enum kind kind)
{
	return MAX_OF(side->counts[kind], side->peer->counts[kind]) < SIDE_OBJECT_LIMIT - 1;
}

static void step_grow(struct side *side)
{
	if (has_room(side, KIND_CQ) && fuzz_one_in(3))
		side_create_cq(side);
	if (has_room(side, KIND_MR) && fuzz_one_in(3))
		program_add_region(side);
	if (has_room(side, KIND_QP) && fuzz_one_in(2))
		add_connection(side);
}

/* After harmed commands, another key may open the same memory. */
static void step_destroy(struct side *side)
{
	enum kind kind = KIND_MR + fuzz_below(KIND_COUNT - KIND_MR);
	struct item *item = side_pick(side, kind);

	if (side->counts[kind] && side_destroy(item, kind) && kind == KIND_MR && !side->node.harm)
		arena_withdraw(item->ring.bytes);
}

static void step_extras(struct side *side)
{
	if (side->kit->use_extras && has_room(side, KIND_AH))
		side->kit->use_extras(side);
}

static void step_scribble(struct side *side)
{
	if (side->harms_rings && side->shared_count) {
		struct iovec area = side->shared[fuzz_below(side->shared_count)];

		fuzz_damage_fields(area.iov_base, area.iov_len);
	}
}

static void step_pass_time(struct side *side)
{
	(void)side;
	if (fuzz_one_in(2))
		machine_wait();
	else
		machine_settle();
}

void program_step(struct side *side)
{
	static void (*const usual[])(struct side *) = {
		step_exchange,  step_exchange,         step_exchange,
		step_exchange,  step_receive,          step_send,
		step_poll,      step_scribble,         step_pass_time,
		step_reconnect, step_write_repeatedly,
	};
	static void (*const rare[])(struct side *) = { step_change_state, step_grow, step_destroy,
						       step_extras, step_extras };

	(fuzz_one_in(6) ? FUZZ_PICK(rare) : FUZZ_PICK(usual))(side);
}

static void renew(struct side *side)
{
	for (unsigned i = 0; i < side->counts[KIND_QP]; i++)
		side_modify_qp(&side->items[KIND_QP][i], IBV_QPS_RESET);
	side->harms_rings = false;
	assert_non_null(program_add_region(side));
	assert_non_null(side_create_cq(side));
	side_create_ah(side, &side->peer->address);
}

/* The input is used up, so every choice is the plain one. */
static void prove_alive(struct side sides[2])
{
	const uint8_t *arrived;
	struct work message;

	renew(&sides[0]);
	renew(&sides[1]);
	machine_settle();
	assert_true(add_connection(&sides[0]));
	message = work_to_send(side_pick(&sides[0], KIND_QP));
	pattern_fill(pointer_from(message.sges[0].addr), message.length, 1);
	arrived = side_pick(&sides[1], KIND_MR)->ring.bytes;
	step_exchange(&sides[0]);
	machine_settle();
	for (unsigned waits = 0; waits < WAIT_LIMIT && is_all_zero(arrived, message.length);
	     waits++)
		machine_wait();
	assert_memory_equal(arrived, pointer_from(message.sges[0].addr), message.length);
}

void program_fuzz_rings(const struct kit *kit)
{
	struct side *sides = program_open(kit, FABRIC_LINK_LOCAL);

	program_set_up(sides);
	sides[0].harms_rings = true;
	sides[1].harms_rings = fuzz_one_in(2);
	while (fuzz_has_more())
		program_step(program_pick(sides));
	machine_settle();
	prove_alive(sides);
}
