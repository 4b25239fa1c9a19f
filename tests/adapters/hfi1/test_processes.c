/* Processes that share an adapter, serve without calling a verb, and die. */
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "adapters/hfi1/support/requests.h"
#include "nic/hfi1/address.h"
#include "support/child.h"

static void meet(struct endpoint *endpoint, int socket)
{
	struct address peer;
	char ready;

	message_send(socket, &endpoint->own, sizeof(endpoint->own));
	message_receive(socket, &peer, sizeof(peer));
	endpoint_aim(endpoint, peer, IBV_QPS_RTS);
	message_send(socket, "", 1);
	message_receive(socket, &ready, 1);
}

/* Sleeps until it is told which pattern it should by then hold. */
static void be_a_target(void *adapter)
{
	struct endpoint *endpoint = ENDPOINT(.adapter = *(unsigned *)adapter);
	uint64_t seed;

	meet(endpoint, STDIN_FILENO);
	message_receive(STDIN_FILENO, &seed, sizeof(seed));
	assert_pattern(endpoint->memory, MIB, seed);
}

static struct child *start_target(struct endpoint *endpoint, unsigned adapter)
{
	struct child *child = child_fork(be_a_target, &adapter);

	meet(endpoint, child->socket);
	return child;
}

static void a_sleeping_process_is_written_and_read(NO_STATE)
{
	for (unsigned adapter = 0; adapter <= 1; adapter++) {
		struct endpoint *near = ENDPOINT();
		struct child *child = start_target(near, adapter);
		uint64_t seed = 5;

		pattern_fill(near->memory, MIB, seed);
		for (int round = 0; round < 3; round++) {
			POST(near, IBV_WR_RDMA_WRITE, .length = MIB, .is_unsignaled = true);
			POST(near, IBV_WR_RDMA_READ, .offset = MIB, .length = MIB);
			cq_next_success(near->send_cq);
		}
		assert_pattern(near->memory + MIB, MIB, seed);
		message_send(child->socket, &seed, sizeof(seed));
		assert_int_equal(child_wait(child), 0);
	}
}

static void processes_on_one_adapter_have_one_lid_and_their_own_qp_numbers(NO_STATE)
{
	struct endpoint *near = ENDPOINT();

	start_target(near, 0);
	assert_int_equal(near->peer.lid, near->own.lid);
	assert_int_equal(hfi1_slot_of_qpn(near->own.qpn), 0);
	assert_int_equal(hfi1_slot_of_qpn(near->peer.qpn), 1);
}

static void no_slot_has_a_reserved_qp_number(NO_STATE)
{
	for (unsigned slot = 0; slot < HFI1_SLOTS; slot++) {
		uint32_t first = hfi1_first_qpn_of_slot(slot);
		uint32_t last = first + 32767;

		assert_in_range(first, 2, 0xfffffe - 32767);
		assert_true(last < 0x800000 || first > 0x81ffff);
		assert_int_equal(hfi1_slot_of_qpn(first), slot);
		assert_int_equal(hfi1_slot_of_qpn(last), slot);
	}
}

static void a_killed_peer_exhausts_the_retries(NO_STATE)
{
	struct endpoint *near = ENDPOINT();
	struct child *child = start_target(near, 1);

	POST(near, IBV_WR_RDMA_WRITE, .length = 8);
	cq_next_success(near->send_cq);
	kill(child->pid, SIGKILL);
	child_wait(child);
	POST(near, IBV_WR_RDMA_WRITE, .id = 1, .length = MIB);
	expect_completion(near->send_cq, 1, IBV_WC_RETRY_EXC_ERR);
}

enum {
	ADDERS = 3,
	ADDITIONS = 3000,
};

static void *add(void *argument)
{
	struct endpoint *endpoint = argument;
	struct ibv_sge sge = sge_at(endpoint, 0, 8);
	struct ibv_send_wr wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.atomic = { .remote_addr = endpoint->peer.memory,
			       .compare_add = 1,
			       .rkey = endpoint->peer.rkey },
	};

	for (int i = 0; i < ADDITIONS; i++) {
		assert_int_equal(request_post(endpoint, &wr), 0);
		cq_next_success(endpoint->send_cq);
	}
	return NULL;
}

static void threads_share_a_qp_and_a_cq_that_is_being_resized(NO_STATE)
{
	struct pair pair = pair_connected(IBV_QPT_RC);
	pthread_t threads[ADDERS];

	suite_abort_on_failure();
	for (int i = 0; i < ADDERS; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, add, pair.near), 0);
	for (int depth = ADDERS; depth < 100; depth++)
		assert_int_equal(ibv_resize_cq(pair.near->send_cq, depth), 0);
	for (int i = 0; i < ADDERS; i++)
		pthread_join(threads[i], NULL);
	assert_int_equal(*(uint64_t *)pair.far->memory, ADDERS * ADDITIONS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_sleeping_process_is_written_and_read),
		TEST(processes_on_one_adapter_have_one_lid_and_their_own_qp_numbers),
		TEST(no_slot_has_a_reserved_qp_number),
		TEST(a_killed_peer_exhausts_the_retries),
		TEST(threads_share_a_qp_and_a_cq_that_is_being_resized),
	};

	return RUN_SUITE(tests);
}
