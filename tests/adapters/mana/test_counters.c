/* The hardware counters in sysfs: Linux's names, and the events that they count. */
#include <glob.h>

#include "support/fixture.h"
#include "support/live_fault.h"

enum {
	UNKNOWN_KEY = 0x7fffff01,
	THREE_PACKETS = 9000,
};

static const char *const port_names[] = { "requester_timeout",
					  "requester_oos_nak",
					  "requester_rnr_nak",
					  "responder_rnr_nak",
					  "responder_oos",
					  "responder_dup_request",
					  "requester_implicit_nak",
					  "requester_readresp_psn_mismatch",
					  "nak_inv_req",
					  "nak_access_error",
					  "nak_opp_error",
					  "nak_inv_read",
					  "responder_local_len_error",
					  "requestor_local_prot_error",
					  "responder_rem_access_error",
					  "responder_local_qp_error",
					  "responder_malformed_wqe",
					  "general_hw_error",
					  "requester_rnr_nak_retries_exceeded",
					  "requester_retries_exceeded",
					  "total_fatal_error",
					  "received_cnps",
					  "num_qps_congested",
					  "rate_inc_events",
					  "num_qps_recovered",
					  "current_rate",
					  "dup_rx_requests",
					  "tx_bytes",
					  "rx_bytes",
					  "rx_send_requests",
					  "rx_write_requests",
					  "rx_read_requests",
					  "tx_packets",
					  "rx_packets" };

static const char *const device_names[] = { "sent_cnps",           "received_ecns",
					    "received_cnp_count",  "qp_congested_events",
					    "qp_recovered_events", "rate_inc_events" };

/* A pair, and its two adapters' counters before it did anything. */
struct counted {
	struct end *near;
	struct end *far;
	uint64_t before[2][ARRAY_SIZE(port_names)];
};

static struct counted *count_from_now(struct end_pair pair)
{
	struct counted *counted = suite_alloc(sizeof(*counted));

	counted->near = pair.near;
	counted->far = pair.far;
	for (size_t i = 0; i < ARRAY_SIZE(port_names); i++) {
		counted->before[0][i] = port_counter(pair.near->context, port_names[i]);
		counted->before[1][i] = port_counter(pair.far->context, port_names[i]);
	}
	return counted;
}

static uint64_t growth(const struct counted *counted, const struct end *end, const char *name)
{
	size_t i = 0;

	while (strcmp(port_names[i], name) != 0)
		i++;
	return port_counter(end->context, name) - counted->before[end == counted->far][i];
}

#define assert_grows_by(counted, end, name, amount)                                                \
	wait_until(growth(counted, (counted)->end, name) == (amount))
#define assert_grows(counted, end, name) wait_until(growth(counted, (counted)->end, name) > 0)

static size_t count_files(const char *pattern)
{
	glob_t found;
	size_t count;

	assert_int_equal(glob(pattern, 0, NULL, &found), 0);
	count = found.gl_pathc;
	globfree(&found);
	return count;
}

/* Each directory also has `lifespan`. */
TEST_CASE(the_files_are_those_of_linuxs_driver)
{
	struct counted *counted = count_from_now(PAIR());

	assert_int_equal(count_files("/sys/class/infiniband/mana_0/ports/1/hw_counters/*"), 34 + 1);
	assert_int_equal(count_files("/sys/class/infiniband/mana_0/hw_counters/*"), 6 + 1);
	for (size_t i = 0; i < ARRAY_SIZE(device_names); i++)
		assert_int_equal(device_counter(counted->near->context, device_names[i]), 0);
}

TEST_CASE(traffic_is_counted_by_message_packet_and_byte)
{
	struct counted *counted = count_from_now(PAIR(.type = IBV_QPT_UC));

	assert_message_arrives(counted->near, counted->far, THREE_PACKETS);
	POST(counted->near, IBV_WR_RDMA_WRITE, .length = THREE_PACKETS);
	assert_grows_by(counted, far, "rx_write_requests", 1);
	assert_grows_by(counted, far, "rx_send_requests", 1);
	assert_grows_by(counted, near, "tx_packets", 6);
	assert_grows_by(counted, far, "rx_packets", 6);
	assert_grows_by(counted, near, "tx_bytes", UINT64_C(2) * THREE_PACKETS);
	assert_grows_by(counted, far, "rx_bytes", UINT64_C(2) * THREE_PACKETS);

	counted = count_from_now(PAIR());
	assert_message_arrives(counted->near, counted->far, THREE_PACKETS);
	for (int i = 0; i < 5; i++) {
		POST(counted->near, i < 2 ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ,
		     .length = THREE_PACKETS);
		cq_next_success(counted->near->send_cq);
	}
	RECEIVE(counted->far, .length = 8);
	POST(counted->near, IBV_WR_RDMA_WRITE_WITH_IMM, .length = 8);
	assert_grows_by(counted, far, "rx_write_requests", 3);
	assert_grows_by(counted, far, "rx_send_requests", 1);
	assert_grows_by(counted, far, "rx_read_requests", 3);
	assert_grows_by(counted, near, "rx_read_requests", 0);
	assert_grows_by(counted, far, "total_fatal_error", 0);
}

TEST_CASE(an_error_is_counted_at_each_end_that_it_fails)
{
	static const struct {
		struct request request;
		struct request receive;
		const char *at_requester;
		const char *at_responder;
	} rows[] = {
		{ { IBV_WR_SEND, .length = 9 },
		  { .length = 8 },
		  "nak_inv_req",
		  "responder_local_len_error" },
		{ { IBV_WR_RDMA_WRITE, .length = 8, .rkey = UNKNOWN_KEY },
		  { .length = 8 },
		  "nak_access_error",
		  "responder_rem_access_error" },
		{ { IBV_WR_SEND, .length = 8 },
		  { .length = 8, .lkey = UNKNOWN_KEY },
		  "nak_opp_error",
		  "responder_local_qp_error" },
		{ { IBV_WR_SEND, .length = 8, .lkey = UNKNOWN_KEY },
		  { .length = 8 },
		  "requestor_local_prot_error",
		  NULL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct counted *counted = count_from_now(PAIR());

		assert_int_equal(receive_post(counted->far, rows[i].receive), 0);
		assert_int_equal(request_post(counted->near, rows[i].request), 0);
		assert_int_not_equal(cq_next(counted->near->send_cq).status, IBV_WC_SUCCESS);
		for (size_t j = 0; j < ARRAY_SIZE(rows); j++) {
			assert_grows_by(counted, near, rows[j].at_requester, i == j);
			if (rows[j].at_responder)
				assert_grows_by(counted, far, rows[j].at_responder, i == j);
		}
		assert_grows_by(counted, near, "total_fatal_error", 1);
		assert_grows_by(counted, far, "total_fatal_error", rows[i].at_responder != NULL);
	}
}

TEST_CASE(rnr_naks_are_counted_at_both_ends)
{
	struct end_pair pair = UNCONNECTED_PAIR();
	struct counted *counted;

	pair.near->attr.rnr_retry = 2;
	counted = count_from_now(pair_connect(pair));
	POST(pair.near, IBV_WR_SEND, .length = 8);
	expect_completion(pair.near->send_cq, 0, IBV_WC_RNR_RETRY_EXC_ERR);
	assert_grows_by(counted, near, "requester_rnr_nak", 3);
	assert_grows_by(counted, far, "responder_rnr_nak", 3);
	assert_grows_by(counted, near, "requester_rnr_nak_retries_exceeded", 1);
}

TEST_CASE(a_silent_peer_causes_timeouts)
{
	struct counted *counted = count_from_now(PAIR());

	assert_int_equal(qp_move(counted->far->qp, IBV_QPS_RESET), 0);
	POST(counted->near, IBV_WR_SEND, .length = 8);
	expect_completion(counted->near->send_cq, 0, IBV_WC_RETRY_EXC_ERR);
	assert_true(growth(counted, counted->near, "requester_timeout") >
		    counted->near->attr.retry_cnt);
	assert_grows_by(counted, near, "requester_retries_exceeded", 1);
}

/* The pair has no timeout short enough to take part, unless `is_timed`. */
static struct counted *lose_once(const char *fault, bool is_timed)
{
	struct end_pair pair = UNCONNECTED_PAIR();

	pair.near->attr.timeout = is_timed ? pair.near->attr.timeout : 0;
	live_fault_give(fault);
	return count_from_now(pair_connect(pair));
}

TEST_CASE(a_lost_request_is_out_of_sequence)
{
	struct counted *counted = lose_once("drop=SEND_MIDDLE,nth=1", false);

	assert_message_arrives(counted->near, counted->far, THREE_PACKETS);
	assert_grows_by(counted, far, "responder_oos", 1);
	assert_grows_by(counted, near, "requester_oos_nak", 1);
	assert_grows_by(counted, far, "rx_send_requests", 1);
}

TEST_CASE(a_lost_ack_causes_a_duplicate)
{
	struct counted *counted = lose_once("drop=ACK,nth=1", true);

	assert_message_arrives(counted->near, counted->far, 8);
	assert_grows(counted, near, "requester_timeout");
	assert_grows(counted, far, "responder_dup_request");
	assert_grows(counted, far, "dup_rx_requests");
	assert_grows_by(counted, far, "rx_send_requests", 1);
}

TEST_CASE(a_gap_in_a_reads_response_is_a_psn_mismatch)
{
	struct counted *counted = lose_once("drop=READ_RESPONSE_MIDDLE,nth=1", false);

	POST(counted->near, IBV_WR_RDMA_READ, .length = THREE_PACKETS);
	cq_next_success(counted->near->send_cq);
	assert_grows_by(counted, near, "requester_readresp_psn_mismatch", 1);
	assert_grows_by(counted, near, "requester_implicit_nak", 0);
}

TEST_CASE(an_ack_that_passes_a_lost_response_is_an_implicit_nak)
{
	struct counted *counted = lose_once("drop=READ_RESPONSE_ONLY,nth=1", false);

	POST(counted->near, IBV_WR_RDMA_READ, .length = 8);
	POST(counted->near, IBV_WR_RDMA_WRITE, .length = 8);
	cq_next_success(counted->near->send_cq);
	assert_grows_by(counted, near, "requester_implicit_nak", 1);
	assert_grows_by(counted, near, "requester_readresp_psn_mismatch", 0);
}
