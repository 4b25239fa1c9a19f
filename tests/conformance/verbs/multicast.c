/* Multicast groups, among adapters and processes. */
#include <signal.h>
#include <unistd.h>

#include "adapters/hfi1/support/requests.h"
#include "support/child.h"

enum {
	GROUP_LID = 0xc123,
	LENGTH = 1000,
};

static const union ibv_gid group = { .raw = { 0xff, 0x12, [15] = 1 } };
static const union ibv_gid other_group = { .raw = { 0xff, 0x12, [15] = 2 } };

/* Its sends go to the group. */
static struct endpoint *outsider(struct endpoint_options options, const union ibv_gid *gid)
{
	struct endpoint *endpoint;

	options.type = IBV_QPT_UD;
	endpoint = endpoint_create(options);
	endpoint->attr.ah_attr.is_global = 1;
	endpoint->attr.ah_attr.grh.dgid = *gid;
	endpoint_aim(endpoint, (struct address){ .lid = GROUP_LID, .qpn = 0xffffff }, IBV_QPS_RTS);
	return endpoint;
}

static struct endpoint *member(unsigned adapter, const union ibv_gid *gid)
{
	struct endpoint *endpoint = outsider((struct endpoint_options){ .adapter = adapter }, gid);

	for (int i = 0; i < 4; i++)
		RECEIVE(endpoint, .offset = MIB, .length = GRH_SIZE + LENGTH);
	assert_int_equal(ibv_attach_mcast(endpoint->qp, gid, GROUP_LID), 0);
	return endpoint;
}

static void announce(struct endpoint *sender, uint64_t seed)
{
	pattern_fill(sender->memory, LENGTH, seed);
	POST(sender, IBV_WR_SEND, .length = LENGTH);
	cq_next_success(sender->send_cq);
}

static void assert_hears(struct endpoint *listener, const union ibv_gid *gid, uint64_t seed)
{
	struct ibv_wc wc = cq_next_success(listener->recv_cq);

	assert_int_equal(wc.wc_flags, IBV_WC_GRH);
	assert_memory_equal(&((struct ibv_grh *)(listener->memory + MIB))->dgid, gid, sizeof(*gid));
	assert_pattern(listener->memory + MIB + GRH_SIZE, LENGTH, seed);
}

static void every_member_gets_one_copy_the_sender_too(NO_STATE)
{
	struct endpoint *members[] = { member(1, &group), member(0, &group), member(1, &group) };

	assert_int_equal(ibv_attach_mcast(members[0]->qp, &group, GROUP_LID), 0);
	announce(members[1], 1);
	for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
		assert_hears(members[i], &group, 1);
		assert_cq_stays_empty(members[i]->recv_cq);
	}
}

static void groups_that_share_a_lid_stay_apart(NO_STATE)
{
	struct endpoint *one = member(1, &group);
	struct endpoint *other = member(1, &other_group);

	announce(outsider((struct endpoint_options){ 0 }, &group), 1);
	assert_hears(one, &group, 1);
	assert_int_equal(ibv_detach_mcast(one->qp, &group, GROUP_LID), 0);
	announce(one, 2);
	announce(outsider((struct endpoint_options){ 0 }, &other_group), 3);
	assert_hears(other, &other_group, 3);
	assert_cq_stays_empty(other->recv_cq);
	assert_cq_stays_empty(one->recv_cq);
}

static void bad_memberships_are_refused(NO_STATE)
{
	struct endpoint *attached = member(0, &group);
	struct endpoint *in_reset = ENDPOINT(.type = IBV_QPT_UD, .beside = attached);
	struct endpoint *connected = pair_connected(IBV_QPT_RC).near;

	assert_int_equal(ibv_attach_mcast(in_reset->qp, &group, GROUP_LID), EINVAL);
	assert_int_equal(ibv_attach_mcast(connected->qp, &group, GROUP_LID), EINVAL);
	assert_int_equal(
		ibv_attach_mcast(attached->qp, &(union ibv_gid){ .raw = { 0xfe } }, GROUP_LID),
		EINVAL);
	assert_int_equal(ibv_attach_mcast(attached->qp, &other_group, 0xbfff), EINVAL);
	assert_int_equal(ibv_attach_mcast(attached->qp, &other_group, 0xffff), EINVAL);
	assert_int_equal(ibv_attach_mcast(attached->qp, &group, GROUP_LID + 1), EINVAL);
	assert_int_equal(ibv_detach_mcast(attached->qp, &other_group, GROUP_LID), EINVAL);
	assert_int_equal(ibv_detach_mcast(in_reset->qp, &group, GROUP_LID), EINVAL);
}

static void a_group_holds_sixteen_qps(NO_STATE)
{
	struct endpoint *first = member(0, &group);

	for (int count = 2; count <= 17; count++) {
		struct endpoint *next =
			outsider((struct endpoint_options){ .beside = first }, &group);

		assert_int_equal(ibv_attach_mcast(next->qp, &group, GROUP_LID),
				 count <= 16 ? 0 : ENOMEM);
	}
}

static void a_member_must_leave_before_it_is_destroyed(NO_STATE)
{
	struct ibv_qp *qp = member(0, &group)->qp;

	assert_int_equal(ibv_attach_mcast(qp, &group, GROUP_LID), 0);
	assert_int_equal(ibv_destroy_qp(qp), EBUSY);
	assert_int_equal(ibv_detach_mcast(qp, &group, GROUP_LID), 0);
	assert_int_equal(ibv_destroy_qp(qp), 0);
}

static void listen_once(void *adapter)
{
	struct endpoint *listener = member(*(unsigned *)adapter, &group);

	message_send(STDIN_FILENO, "", 1);
	assert_hears(listener, &group, 1);
}

static void other_processes_hear_though_one_has_been_killed(NO_STATE)
{
	struct endpoint *sender = outsider((struct endpoint_options){ 0 }, &group);
	unsigned adapters[] = { 1, 0, 1, 0 };
	struct child *children[ARRAY_SIZE(adapters)];
	char ready;

	for (size_t i = 0; i < ARRAY_SIZE(children); i++) {
		children[i] = child_fork(listen_once, &adapters[i]);
		message_receive(children[i]->socket, &ready, 1);
	}
	kill(children[0]->pid, SIGKILL);
	assert_int_equal(child_wait(children[0]), 128 + SIGKILL);
	announce(sender, 1);
	for (size_t i = 1; i < ARRAY_SIZE(children); i++)
		assert_int_equal(child_wait(children[i]), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(every_member_gets_one_copy_the_sender_too),
		TEST(groups_that_share_a_lid_stay_apart),
		TEST(bad_memberships_are_refused),
		TEST(a_group_holds_sixteen_qps),
		TEST(a_member_must_leave_before_it_is_destroyed),
		TEST(other_processes_hear_though_one_has_been_killed),
	};

	return RUN_SUITE(tests);
}
