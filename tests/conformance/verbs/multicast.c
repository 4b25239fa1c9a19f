/* Multicast groups, among adapters and processes. */
#include <signal.h>
#include <unistd.h>

#include "conformance/verbs/cases.h"
#include "support/child.h"

enum {
	GROUP_LID = 0xc123, /* of every group; RoCE ignores it */
	GROUP_QPN = 0xffffff,
	LENGTH = 1000,
};

enum group {
	GROUP = 1,
	OTHER_GROUP,
};

static const union ibv_gid *gid_of(enum group group)
{
	static const union ibv_gid infiniband = { .raw = { 0xff, 0x12 } };
	static const union ibv_gid ipv4 = { .raw = { [10] = 0xff, 0xff, 239 } };
	union ibv_gid *gid = suite_alloc(sizeof(*gid));

	*gid = adapter_has(HAS_IP_GIDS) ? ipv4 : infiniband;
	gid->raw[15] = group;
	return gid;
}

static int attach(const struct end *end, enum group group)
{
	return ibv_attach_mcast(end->qp, gid_of(group), GROUP_LID);
}

static int detach(const struct end *end, enum group group)
{
	return ibv_detach_mcast(end->qp, gid_of(group), GROUP_LID);
}

static struct end *sender_to(struct end *end, enum group group)
{
	end->attr.ah_attr.is_global = 1;
	end_connect(end, (struct address){ .gid = *gid_of(group),
					   .lid = GROUP_LID,
					   .qpn = GROUP_QPN,
					   .qkey = QKEY });
	return end;
}

/* Its sends go to the group too. */
static struct end *member(unsigned adapter, enum group group)
{
	struct end *end = sender_to(END(.adapter = adapter), group);

	for (int i = 0; i < 4; i++)
		RECEIVE(end, .offset = MIB, .length = GRH_SIZE + LENGTH);
	assert_int_equal(attach(end, group), 0);
	return end;
}

static void send_pattern(struct end *sender, uint64_t seed)
{
	pattern_fill(sender->memory, LENGTH, seed);
	POST(sender, IBV_WR_SEND, .length = LENGTH);
	cq_next_success(sender->send_cq);
}

static void assert_receives(struct end *listener, enum group group, uint64_t seed)
{
	struct ibv_wc wc = cq_next_success(listener->recv_cq);

	assert_int_equal(wc.wc_flags, IBV_WC_GRH);
	assert_grh_is_for(listener->memory + MIB, gid_of(group));
	assert_pattern(listener->memory + MIB + GRH_SIZE, LENGTH, seed);
}

CASE_IF(adapter_has(HAS_MULTICAST), every_member_gets_one_copy_the_sender_too, ON_UD)
{
	struct end *members[] = { member(1, GROUP), member(0, GROUP), member(1, GROUP) };

	assert_int_equal(attach(members[0], GROUP), 0);
	send_pattern(members[1], 1);
	for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
		assert_receives(members[i], GROUP, 1);
		assert_cq_stays_empty(members[i]->recv_cq);
	}
}

CASE_IF(adapter_has(HAS_MULTICAST), groups_that_share_a_lid_stay_apart, ON_UD)
{
	struct end *one = member(1, GROUP);
	struct end *other = member(1, OTHER_GROUP);

	send_pattern(sender_to(END(), GROUP), 1);
	assert_receives(one, GROUP, 1);
	assert_int_equal(detach(one, GROUP), 0);
	send_pattern(one, 2);
	send_pattern(sender_to(END(), OTHER_GROUP), 3);
	assert_receives(other, OTHER_GROUP, 3);
	assert_cq_stays_empty(other->recv_cq);
	assert_cq_stays_empty(one->recv_cq);
}

CASE_IF(adapter_has(HAS_MULTICAST), bad_memberships_are_refused, ON_UD)
{
	struct end *attached = member(0, GROUP);
	struct end *in_reset = END(.beside = attached);

	assert_int_equal(attach(PAIR(.type = reliable_qp_type(traits())).near, GROUP), EINVAL);
	assert_int_equal(
		ibv_attach_mcast(attached->qp, &(union ibv_gid){ .raw = { 0xfe } }, GROUP_LID),
		EINVAL);
	assert_int_equal(detach(attached, OTHER_GROUP), EINVAL);
	assert_int_equal(detach(in_reset, GROUP), EINVAL);
	assert_int_equal(attach(in_reset, GROUP), adapter_does(ATTACHES_IN_RESET) ? 0 : EINVAL);
}

CASE_IF(adapter_has(HAS_MULTICAST | HAS_LIDS), a_group_has_one_multicast_lid, ON_UD)
{
	struct ibv_qp *qp = member(0, GROUP)->qp;

	assert_int_equal(ibv_attach_mcast(qp, gid_of(OTHER_GROUP), 0xbfff), EINVAL);
	assert_int_equal(ibv_attach_mcast(qp, gid_of(OTHER_GROUP), 0xffff), EINVAL);
	assert_int_equal(ibv_attach_mcast(qp, gid_of(GROUP), GROUP_LID + 1), EINVAL);
}

CASE_IF(adapter_has(HAS_MULTICAST), a_group_holds_as_many_qps_as_the_adapter_reports, ON_UD)
{
	struct end *first = member(0, GROUP);

	for (int count = 1; count < first->limits.max_mcast_qp_attach; count++)
		assert_int_equal(attach(sender_to(END(.beside = first), GROUP), GROUP), 0);
	assert_int_equal(attach(sender_to(END(.beside = first), GROUP), GROUP), ENOMEM);
}

CASE_IF(adapter_has(HAS_MULTICAST), a_member_must_leave_before_it_is_destroyed, ON_UD)
{
	struct ibv_qp *qp = member(0, GROUP)->qp;

	assert_int_equal(ibv_attach_mcast(qp, gid_of(GROUP), GROUP_LID), 0);
	assert_int_equal(ibv_destroy_qp(qp), EBUSY);
	assert_int_equal(ibv_detach_mcast(qp, gid_of(GROUP), GROUP_LID), 0);
	assert_int_equal(ibv_destroy_qp(qp), 0);
}

static void listen_once(void *adapter)
{
	struct end *listener = member(*(unsigned *)adapter, GROUP);

	message_send(STDIN_FILENO, "", 1);
	assert_receives(listener, GROUP, 1);
}

CASE_IF(adapter_has(HAS_MULTICAST), other_processes_receive_though_one_has_been_killed, ON_UD)
{
	struct end *sender = sender_to(END(), GROUP);
	unsigned adapters[] = { 1, 0, 1, 0 };
	struct child *children[ARRAY_SIZE(adapters)];
	char ready;

	for (size_t i = 0; i < ARRAY_SIZE(children); i++) {
		children[i] = child_fork(listen_once, &adapters[i]);
		message_receive(children[i]->socket, &ready, 1);
	}
	kill(children[0]->pid, SIGKILL);
	assert_int_equal(child_wait(children[0]), 128 + SIGKILL);
	send_pattern(sender, 1);
	for (size_t i = 1; i < ARRAY_SIZE(children); i++)
		assert_int_equal(child_wait(children[i]), 0);
}
