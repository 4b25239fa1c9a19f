/* Commands and methods, in any order, to each adapter's driver, while traffic is in flight. */
#include <rdma/ib_user_ioctl_cmds.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz/live/arena.h"
#include "fuzz/live/machine.h"
#include "fuzz/live/program.h"
#include "nic/efa/abi.h"
#include "support/suite.h"

enum {
	METHOD_QUERY_PORT_SPEED = 7,
	METHOD_REG_MR = 5,
	COMMAND_NUMBERS = 64,
	DMA_BUF_SIZE = 4 * ARENA_PAGE,
};

static void create(struct side *side)
{
	switch (fuzz_below(KIND_COUNT + 2)) {
	case KIND_PD:
		side_alloc_pd(side);
		break;
	case KIND_MR:
		program_add_region(side);
		break;
	case KIND_AH:
		side_create_ah(side, &side->peer->address);
		break;
	case KIND_CQ:
		side_create_cq(side);
		break;
	case KIND_SRQ:
		side_create_srq(side);
		break;
	case KIND_QP:
		side_create_qp(side, FUZZ_PICK(side->kit->qp_types));
		break;
	case KIND_COUNT:
		side_create_channel(side);
		break;
	default:
		side->kit->get_context(side);
	}
}

static void destroy(struct side *side)
{
	enum kind kind = fuzz_below(KIND_COUNT);
	const struct item *item = side_pick(side, fuzz_one_in(8) ? fuzz_below(KIND_COUNT) : kind);

	side_destroy(item, kind);
}

static void modify(struct side *side)
{
	struct item *qp = side_pick(side, KIND_QP);

	side_modify_qp(qp, qp->state < IBV_QPS_SQD && !fuzz_one_in(4)
				   ? qp->state + 1
				   : fuzz_below(IBV_QPS_ERR + 1));
}

static void query_adapter(struct side *side)
{
	struct ib_uverbs_query_port request = { .port_num = 1 };
	struct ib_uverbs_query_port_resp port;
	struct ib_uverbs_ex_query_device_resp device;
	struct efa_device_reply driver;
	uint64_t nothing = 0;

	if (fuzz_one_in(3))
		node_command(&side->node, COMMAND(QUERY_PORT), BOTH(request, port), NO_DATA);
	else if (fuzz_one_in(2))
		node_command(&side->node, COMMAND(QUERY_DEVICE), BOTH(nothing, device.base),
			     NO_DATA);
	else
		node_command(&side->node, EXTENDED(QUERY_DEVICE), BOTH(nothing, device),
			     REPLY(driver));
}

static void query_queues(struct side *side)
{
	struct ib_uverbs_query_qp qp = { .qp_handle = side_pick(side, KIND_QP)->handle };
	struct ib_uverbs_query_srq srq = { .srq_handle = side_pick(side, KIND_SRQ)->handle };
	struct ib_uverbs_query_qp_resp qp_reply;
	struct ib_uverbs_query_srq_resp srq_reply;

	node_command(&side->node, COMMAND(QUERY_QP), BOTH(qp, qp_reply), NO_DATA);
	node_command(&side->node, COMMAND(QUERY_SRQ), BOTH(srq, srq_reply), NO_DATA);
}

static void call_method(struct side *side)
{
	const struct ib_uverbs_attr speed[] = { { .attr_id = 0, .data = 1 },
						{ .attr_id = 1, .len = sizeof(uint64_t) } };
	const struct ib_uverbs_attr mr[] = {
		{ .attr_id = EFA_QUERY_MR_HANDLE, .data = side_pick(side, KIND_MR)->handle },
		{ .attr_id = EFA_QUERY_MR_IC_ID_VALIDITY, .len = sizeof(uint16_t) },
	};

	if (fuzz_one_in(2))
		node_method(&side->node, UVERBS_OBJECT_DEVICE, METHOD_QUERY_PORT_SPEED, speed,
			    ARRAY_SIZE(speed));
	else
		node_method(&side->node, UVERBS_OBJECT_MR, EFA_METHOD_QUERY_MR, mr, ARRAY_SIZE(mr));
}

#define INPUT(id, value) ((struct ib_uverbs_attr){ .attr_id = (id), .data = (uint64_t)(value) })
#define OUTPUT(id, size) ((struct ib_uverbs_attr){ .attr_id = (id), .len = (size) })
#define CALL(side, object, method, ...)                                                            \
	do {                                                                                       \
		const struct ib_uverbs_attr attrs[] = { __VA_ARGS__ };                             \
		node_method(&(side)->node, UVERBS_OBJECT_##object, method, attrs,                  \
			    ARRAY_SIZE(attrs));                                                    \
	} while (0)

static void call_query(struct side *side)
{
	const size_t entry_size = sizeof(struct ib_uverbs_gid_entry);

	switch (fuzz_below(5)) {
	case 0:
		CALL(side, DEVICE,
		     fuzz_one_in(2) ? UVERBS_METHOD_GET_CONTEXT : UVERBS_METHOD_QUERY_CONTEXT,
		     OUTPUT(0, sizeof(uint32_t)), OUTPUT(1, sizeof(uint64_t)));
		break;
	case 1:
		CALL(side, DEVICE, UVERBS_METHOD_QUERY_PORT, INPUT(0, 1),
		     OUTPUT(1, fuzz_below(64)));
		break;
	case 2:
		CALL(side, DEVICE, UVERBS_METHOD_QUERY_GID_ENTRY, INPUT(0, 1),
		     INPUT(1, fuzz_below(4)), OUTPUT(3, entry_size));
		break;
	case 3:
		CALL(side, DEVICE, UVERBS_METHOD_QUERY_GID_TABLE, INPUT(0, entry_size),
		     OUTPUT(2, entry_size * fuzz_below(16)), OUTPUT(3, sizeof(uint64_t)));
		break;
	default:
		CALL(side, MR, UVERBS_METHOD_QUERY_MR, INPUT(0, side_pick(side, KIND_MR)->handle),
		     OUTPUT(1, sizeof(uint32_t)), OUTPUT(3, sizeof(uint64_t)));
	}
}

/* Both methods number the handle and the PD alike. */
static void register_dma_buf(struct side *side)
{
	int fd = memfd_create("dma-buf", MFD_CLOEXEC);
	uint32_t pd = side_pick(side, KIND_PD)->handle;
	uint64_t offset = fuzz_below(DMA_BUF_SIZE);
	uint64_t length = fuzz_below(DMA_BUF_SIZE);
	uint32_t access = fuzz_below(IBV_ACCESS_ZERO_BASED);

	assert_int_equal(ftruncate(fd, DMA_BUF_SIZE), 0);
	if (fuzz_one_in(2))
		CALL(side, MR, UVERBS_METHOD_REG_DMABUF_MR, INPUT(0, 0), INPUT(1, pd),
		     INPUT(2, offset), INPUT(3, length), INPUT(4, offset), INPUT(5, fd),
		     INPUT(6, access), OUTPUT(7, sizeof(uint32_t)));
	else
		CALL(side, MR, METHOD_REG_MR, INPUT(0, 0), INPUT(1, pd), INPUT(3, offset),
		     INPUT(5, length), INPUT(6, access), INPUT(7, fd), INPUT(8, offset),
		     OUTPUT(9, sizeof(uint32_t)));
	close(fd);
}

static void send_anything(struct side *side)
{
	uint32_t number = fuzz_below(COMMAND_NUMBERS);
	uint64_t request[16] = { 0 };
	uint64_t reply[32];

	request[1] = side_pick(side, fuzz_below(KIND_COUNT))->handle;
	fuzz_rewrite(request, fuzz_below(sizeof(request) / 4));
	number |= fuzz_one_in(4) ? IB_USER_VERBS_CMD_FLAG_EXTENDED : 0;
	node_command(&side->node, number, BOTH(request, reply), NO_DATA);
}

/* On any adapter. Without their rings, the queues are reached by commands. */
static void use_hfi1_verbs(struct side *side)
{
	struct item qp = *side_pick(side, KIND_QP);
	struct item cq = *side_pick(side, KIND_CQ);
	struct item srq = *side_pick(side, KIND_SRQ);
	const struct work work = { .ah = side_pick(side, KIND_AH) };

	qp.ring.bytes = cq.ring.bytes = srq.ring.bytes = NULL;
	qp.srq = qp.srq ? &srq : NULL;
	hfi1_kit.post_send(&qp, &work);
	hfi1_kit.post_receive(&qp, &work);
	hfi1_kit.poll(&cq, true);
	side_full_kit(side)->use_extras(side);
}

static void register_oddly(struct side *side)
{
	const uint64_t starts[] = { 0, arena_hole(), (uintptr_t)side->node.reply, UINT64_MAX };
	struct iovec memory = { .iov_base = pointer_from(FUZZ_PICK(starts)) };
	const struct item *pd = side_pick(side, KIND_PD);

	memory.iov_len = ((size_t)1 << fuzz_below(64)) - 1;
	side_reg_mr(side, pd, memory, fuzz_below(IBV_ACCESS_HUGETLB));
}

/* The descriptor's number must not stay behind, to be found again as another file's. */
static void close_one(struct side *side)
{
	int *fds[] = { &side->channel, &side->channel, &side->async_fd, &side->node.fd };
	int *fd = FUZZ_PICK(fds);

	machine_close(*fd);
	*fd = -1;
}

void fuzz_target(void)
{
	static void (*const usual[])(struct side *) = { create,       create,      destroy,
							modify,       modify,      program_step,
							program_step, program_step };
	static void (*const rare[])(struct side *) = {
		query_adapter,  query_queues, call_method, send_anything,    use_hfi1_verbs,
		register_oddly, close_one,    call_query,  register_dma_buf,
	};
	struct side *sides = program_open(program_pick_kit(), FABRIC_LINK_LOCAL);

	if (!fuzz_one_in(8))
		program_set_up(sides);
	sides[0].node.harm = sides[1].node.harm = HARM_ANYTHING;
	while (fuzz_has_more() && arena_has_room()) {
		struct side *side = program_pick(sides);

		(fuzz_one_in(4) ? FUZZ_PICK(rare) : FUZZ_PICK(usual))(side);
	}
	machine_settle();
}
