/* The grammar of --fault, which rules are in force when, and the choices that a seed makes. */
#include <errno.h>
#include <malloc.h>

#include "config/device_faults.h"
#include "config/device_spec.h"
#include "fault/action.h"
#include "fault/requests.h"
#include "link/port.h"
#include "support/suite.h"
#include "support/user_errors.h"
#include "transport/ib/wire.h"
#include "transport/srd/wire.h"
#include "util/clock.h"

enum {
	EFA,
	MANA,
	HFI1,
	PACKETS = 2000,
};

static struct run_config run;
static struct user_error user_error;
static struct fault_set set;
static const struct fabric_address somewhere = { .bytes = { 1 } };

static int make_devices(NO_STATE)
{
	static const char *const specs[] = { "efa,addr=127.0.0.1", "mana,addr=127.0.0.2",
					     "hfi1,addr=127.0.0.1" };

	for (size_t i = 0; i < ARRAY_SIZE(specs); i++)
		if (device_spec_add(&run, word_from(specs[i]), &in6addr_loopback, &user_error))
			return -1;
	return 0;
}

static int forget_rules(NO_STATE)
{
	fault_set_free(&set);
	return 0;
}

static uint32_t devices_for(const char *text)
{
	struct fault_spec spec;

	if (fault_spec_parse(word_from(text), &spec, &user_error))
		return 0;
	return fault_spec_find_devices(&spec, &run, &user_error);
}

/* At time 0. */
static void give(unsigned device, const char *text)
{
	struct fault_rule rules[FAULT_KIND_COUNT];
	struct fault_spec spec;

	assert_int_equal(fault_spec_parse(word_from(text), &spec, &user_error), 0);
	assert_int_equal(fault_spec_bind(&spec, &run.devices[device], 0, rules, &user_error), 0);
	for (unsigned i = 0; i < spec.item_count; i++)
		assert_int_equal(fault_set_add(&set, &rules[i]), 0);
	set.labeler = run.devices[device].model->faults->labeler;
	fault_set_evaluate(&set, 0);
}

static void bad_specs_come_with_advice(NO_STATE)
{
	static const char *const bad[][2] = {
		{ "los=1%", "did you mean 'loss'?" },
		{ "jitter=1us", "delay=1ms holds every packet" },
		{ "xyzzy=1us", "loss, dup, reorder, delay" },
		{ "loss", "as in loss=1%" },
		{ "loss=1%,", "unknown fault ''" },
		{ "loss=5", "did you mean '5%'?" },
		{ "loss=-1%", "not a percentage" },
		{ "loss=.%", "not a percentage" },
		{ "loss=100.1%", "0% to 100%" },
		{ "loss=0.00000001%", "at most 7 decimals" },
		{ "loss=18446744073709551617%", "0% to 100%" },
		{ "delay=50", "needs a unit" },
		{ "delay=5min", "ns, us, ms, s" },
		{ "delay=3601s", "0 to 3600s" },
		{ "delay=0.5ns", "whole ns" },
		{ "drop=1%", "did you mean 'loss=1%'?" },
		{ "drop=TID_RESINC,device=hfi1", "did you mean 'TID_RESYNC'?" },
		{ "drop=UD_SEND,device=mana", "unknown mana opcode" },
		{ "drop=FETCH_ADD,device=mana", "unknown mana opcode" },
		{ "drop=ACK,nth=0", "from 1 up" },
		{ "drop=ACK,count=many", "or 'all'" },
		{ "drop=ACK,drop=SEND", "comes twice" },
		{ "fail=regmr", "did you mean 'reg_mr'?" },
		{ "fail=post_send", "start it with --check, or with --fault slow=0" },
		{ "slow=1ms", "this run does not watch" },
		{ "late_ack=1%", "late_ack" },
		{ "loss=1%,qp=XRC", "RC, UC, UD or SRD" },
		{ "loss=1%,qp=0x1000000", "from 0 to 0xffffff" },
		{ "fail=reg_mr,qp=RC", "only with post_send and post_recv" },
		{ "late_arm=1ms,qp=RC", "'qp' does not go with 'late_arm'" },
		{ "loss=1%,recoverable=yes", "takes no value" },
		{ "reorder=1%,recoverable", "only with: loss, dup, delay" },
		{ "fail=reg_mr,errno=NOMEM", "did you mean 'ENOMEM'?" },
		{ "status=RETRY_EXC_ERR,device=efa", "unknown efa status" },
		{ "memlock=1.5M", "not a size" },
		{ "memlock=99999999999G", "not a size" },
		{ "port=off", "up, down" },
		{ "port=down,after=5", "after=100pkts" },
		{ "partition=everyone", "not an IPv4 or IPv6 address" },
		{ "add_addr=10.0.0", "not an IPv4 or IPv6 address" },
		{ "del_addr=127.0.0.1,device=hfi1", "not IP addresses" },
		{ "fatal=yes", "takes no value" },
		{ "nth=3", "only modifiers" },
		{ "loss=1%,errno=EIO", "only with: fail" },
		{ "loss=1%,device=efa_1", "efa_0 at 127.0.0.1, mana_0 at 127.0.0.2" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_refuses_input(devices_for(bad[i][0]) ? 0 : -EINVAL, &user_error, bad[i][1]);
}

static void a_spec_is_for_the_devices_that_have_what_it_names(NO_STATE)
{
	assert_int_equal(devices_for("loss=1%,dup=.5%,delay=1.5ms"), 7);
	assert_int_equal(devices_for("fail=ibv_reg_mr,errno=eio,device=mana"), 1 << MANA);
	assert_int_equal(devices_for("port=down,device=efa_0"), 1 << EFA);
	assert_int_equal(devices_for("drop=tid_write_data_last"), 1 << HFI1);
	assert_int_equal(devices_for("add_addr=10.0.0.9"), 1 << MANA);
	assert_int_equal(devices_for("drop=UC_SEND_ONLY"), 1 << MANA | 1 << HFI1);
	assert_int_equal(devices_for("drop=CM_REQ"), 1 << MANA | 1 << HFI1);
	assert_int_equal(devices_for("status=IBV_WC_RESP_TIMEOUT_ERR"), 1 << EFA);
}

static void a_later_setting_replaces_only_its_own_kind(NO_STATE)
{
	give(EFA, "loss=1%,dup=1%,memlock=1M");
	give(EFA, "loss=0,memlock=2M");
	assert_int_equal(set.kinds_in_force, FAULT_BIT(FAULT_DUP) | FAULT_BIT(FAULT_MEMLOCK));
	assert_int_equal(fault_set_limit(&set, FAULT_MEMLOCK), 2 << 20);
	give(EFA, "clear");
	assert_int_equal(set.kinds_in_force, 0);
}

static void faults_begin_and_end_on_time(NO_STATE)
{
	static const bool is_down_at_second[] = { false, true, false, true, true, false };

	give(MANA, "port=up,after=2s,for=1s");
	give(MANA, "port=down,after=1s,for=4s");
	for (uint64_t second = 0; second < ARRAY_SIZE(is_down_at_second); second++) {
		fault_set_evaluate(&set, second * NS_PER_S);
		assert_int_equal(fault_set_is_port_down(&set), is_down_at_second[second]);
	}
	assert_int_equal(fault_set_next_change_ns(&set, 3 * NS_PER_S), 5 * NS_PER_S);
	assert_int_equal(fault_set_next_change_ns(&set, 5 * NS_PER_S), NEVER_NS);
}

static bool loses(struct fault_action_source *source, unsigned device, uint16_t qpn, uint32_t psn)
{
	const struct srd_header srd = { .opcode = SRD_OP_SEND, .src_qpn = qpn, .psn = psn };
	const struct ib_headers ib = { .opcode = IB_OP_SEND_ONLY, .dest_qpn = qpn, .psn = psn };
	uint8_t bytes[PACKET_HEADER_LIMIT];
	struct packet packet = { .header = &srd,
				 .header_length = srd_opcodes[SRD_OP_SEND].header_length };

	if (device != EFA)
		packet = (struct packet){ .header = bytes,
					  .header_length = (uint8_t)ib_put_headers(bytes, &ib, 0) };
	return fault_action_decide(source, &packet, false).is_lost;
}

struct history {
	uint8_t attempts[PACKETS]; /* until each packet of one QP got through */
	unsigned losses;
};

/* In a crowd, another QP sends in between, and some packets are sent again needlessly. */
static struct history history_of(unsigned device, uint64_t seed, bool is_crowded)
{
	uint32_t psn = is_crowded ? 0xffff00 : 17;
	struct history history = { 0 };
	struct fault_action_source source;

	fault_action_source_init(&source, &set, seed, &somewhere, &somewhere);
	for (unsigned i = 0; i < PACKETS; i++, psn++) {
		uint32_t mask = device == EFA ? UINT32_MAX : 0xffffff;

		for (history.attempts[i] = 1; loses(&source, device, 4, psn & mask);
		     history.losses++)
			history.attempts[i]++;
		if (!is_crowded || i % 3)
			continue;
		loses(&source, device, 4, psn & mask);
		/* SRD's QPs share their PSNs. */
		loses(&source, device, 8, device == EFA ? ++psn : i);
	}
	fault_keys_free(&source.fault_keys);
	return history;
}

static void a_seed_decides_for_a_qp_whatever_else_happens(NO_STATE)
{
	for (unsigned device = EFA; device <= HFI1; device++) {
		struct history alone;

		fault_set_free(&set);
		give(device, "loss=20%");
		alone = history_of(device, 1, false);
		/* One loss for each four packets, give or take four standard deviations. */
		assert_in_range(alone.losses, PACKETS / 4 - 100, PACKETS / 4 + 100);
		assert_memory_not_equal(alone.attempts, history_of(device, 2, false).attempts,
					PACKETS);
		give(device, "dup=50%,reorder=50%");
		assert_memory_equal(alone.attempts, history_of(device, 1, true).attempts, PACKETS);
	}
}

static void a_resend_from_long_ago_gets_a_new_chance_each_time(NO_STATE)
{
	bool has_passed[PACKETS] = { 0 };
	struct fault_action_source source;

	give(MANA, "loss=20%");
	fault_action_source_init(&source, &set, 1, &somewhere, &somewhere);
	for (unsigned round = 0; round < 20; round++)
		for (uint32_t psn = 0; psn < PACKETS; psn++)
			has_passed[psn] |= !loses(&source, MANA, 4, psn);
	assert_null(memchr(has_passed, false, sizeof(has_passed)));
	fault_keys_free(&source.fault_keys);
}

static void qps_without_number_take_bounded_memory_and_all_get_through(NO_STATE)
{
	bool has_passed[PACKETS] = { 0 };
	size_t heap_before = mallinfo2().uordblks;
	struct fault_action_source source;

	static_assert((int)PACKETS > 4 * KEY_STREAM_LIMIT, "each is forgotten before its resend");
	give(HFI1, "loss=20%");
	fault_action_source_init(&source, &set, 1, &somewhere, &somewhere);
	for (unsigned round = 0; round < 20; round++)
		for (uint32_t qp = 0; qp < PACKETS; qp++)
			has_passed[qp] |= !loses(&source, HFI1, 2 + qp, 17);
	assert_null(memchr(has_passed, false, sizeof(has_passed)));
	assert_true(mallinfo2().uordblks < heap_before + (2 << 20));
	fault_keys_free(&source.fault_keys);
}

static struct fault_sender the_sender;

static bool find_the_sender(const struct fault_set *faults, const struct fabric_address *peer,
			    uint32_t peer_qpn, struct fault_sender *sender)
{
	(void)faults;
	(void)peer;
	(void)peer_qpn;
	*sender = the_sender;
	return true;
}

static struct fault_action action_on(uint8_t opcode, uint32_t qpn, bool is_resent)
{
	const struct ib_headers ib = { .opcode = opcode, .dest_qpn = qpn };
	uint8_t bytes[PACKET_HEADER_LIMIT];
	const struct packet packet = { .header = bytes,
				       .header_length = (uint8_t)ib_put_headers(bytes, &ib, 0) };
	struct fault_action_source source;
	struct fault_action action;

	set.find_sender = find_the_sender;
	fault_action_source_init(&source, &set, 1, &somewhere, &somewhere);
	action = fault_action_decide(&source, &packet, is_resent);
	fault_keys_free(&source.fault_keys);
	return action;
}

static void a_recoverable_loss_takes_only_first_tries_of_reliable_requests(NO_STATE)
{
	give(HFI1, "loss=100%,recoverable");
	the_sender = (struct fault_sender){ .can_recover = true };
	assert_true(action_on(IB_OP_SEND_ONLY, 4, false).is_lost);
	assert_false(action_on(IB_OP_SEND_ONLY, 4, true).is_lost);
	assert_false(action_on(IB_OP_ACK, 4, false).is_lost);
	assert_false(action_on(IB_SERVICE_UC | IB_OP_SEND_ONLY, 4, false).is_lost);
	the_sender.can_recover = false;
	assert_false(action_on(IB_OP_SEND_ONLY, 4, false).is_lost);
}

static void a_recoverable_delay_extends_timeouts_while_it_lasts(NO_STATE)
{
	give(HFI1, "delay=0");
	assert_int_equal(set.min_timeout_ns, 0);
	give(HFI1, "late_ack=1ms,recoverable");
	assert_int_equal(action_on(IB_OP_ACK, 4, false).delay_ns, NS_PER_MS);
	assert_int_equal(action_on(IB_OP_SEND_ONLY, 4, false).delay_ns, 0);
	assert_int_equal(set.min_timeout_ns, 500 * NS_PER_MS);
	give(HFI1, "clear");
	assert_int_equal(set.min_timeout_ns, 0);
}

static void skew_delays_a_qps_packets_alike_and_qps_differently(NO_STATE)
{
	uint64_t delay_ns;

	give(HFI1, "skew=1ms");
	delay_ns = action_on(IB_OP_SEND_ONLY, 4, false).delay_ns;
	assert_in_range(delay_ns, 1, NS_PER_MS);
	assert_int_equal(action_on(IB_OP_WRITE_ONLY, 4, true).delay_ns, delay_ns);
	assert_int_not_equal(action_on(IB_OP_SEND_ONLY, 5, false).delay_ns, delay_ns);
}

static unsigned transmitted;

static bool count_transmission(struct link *link, const struct packet *packet)
{
	(void)link;
	(void)packet;
	return ++transmitted;
}

static void a_delayed_packet_that_is_due_does_not_wait_for_the_timers(NO_STATE)
{
	const struct timespec longer = timespec_from_ns(NS_PER_MS);
	const struct srd_reply ack = { .opcode = SRD_OP_ACK };
	const struct packet packet = { .header = &ack,
				       .header_length = srd_opcodes[SRD_OP_ACK].header_length };
	struct port port = { .ops = &(struct port_ops){ 0 },
			     .fabric = &(struct fabric_config){ 0 },
			     .counters = &(struct counters){ 0 },
			     .reactor = &(struct reactor){ 0 },
			     .faults = &set };
	struct link link = { 0 };

	give(EFA, "delay=100us");
	link_init(&link, &port, NULL, count_transmission);
	faults_review(&link);
	for (unsigned sent = 0; sent < 3; sent++) {
		assert_true(faults_send(&link, &packet));
		assert_int_equal(transmitted, sent);
		nanosleep(&longer, NULL);
	}
	link_finish(&link);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(bad_specs_come_with_advice),
		cmocka_unit_test(a_spec_is_for_the_devices_that_have_what_it_names),
		cmocka_unit_test_teardown(a_later_setting_replaces_only_its_own_kind, forget_rules),
		cmocka_unit_test_teardown(faults_begin_and_end_on_time, forget_rules),
		cmocka_unit_test_teardown(a_seed_decides_for_a_qp_whatever_else_happens,
					  forget_rules),
		cmocka_unit_test_teardown(a_resend_from_long_ago_gets_a_new_chance_each_time,
					  forget_rules),
		cmocka_unit_test_teardown(
			qps_without_number_take_bounded_memory_and_all_get_through, forget_rules),
		cmocka_unit_test_teardown(a_delayed_packet_that_is_due_does_not_wait_for_the_timers,
					  forget_rules),
		cmocka_unit_test_teardown(
			a_recoverable_loss_takes_only_first_tries_of_reliable_requests,
			forget_rules),
		cmocka_unit_test_teardown(a_recoverable_delay_extends_timeouts_while_it_lasts,
					  forget_rules),
		cmocka_unit_test_teardown(skew_delays_a_qps_packets_alike_and_qps_differently,
					  forget_rules),
	};

	return cmocka_run_group_tests(tests, make_devices, NULL);
}
