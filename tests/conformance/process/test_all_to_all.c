/*
 * Many processes of a user who has 1024 descriptors. PROCESS_COUNT sets how many take part in the
 * largest test.
 */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "conformance/process/roles.h"

enum {
	MEMBER_LIMIT = 250,
	DESCRIPTORS = 1024,
	QUEUE_DEPTH = 2,
	WORD = sizeof(uint64_t),
	IDLE_LINK_LIMIT = 256 << 10,
};

/* Members write to those from `first_target` on. If that is not 0, those only serve. */
static struct plan {
	unsigned size;
	unsigned first_target;
	uint32_t length;
	bool measures_links;
} plan;

static struct board {
	pthread_barrier_t all;
	atomic_uint connected;
	atomic_bool may_write;
	_Atomic uint64_t link_bytes;
	struct address addresses[MEMBER_LIMIT][MEMBER_LIMIT];
} * board;

static bool writes_to(unsigned from, unsigned to)
{
	return from != to && to >= plan.first_target &&
	       (!plan.first_target || from < plan.first_target);
}

static bool are_peers(unsigned one, unsigned other)
{
	return writes_to(one, other) || writes_to(other, one);
}

/* RC has a QP for each peer, and SRD one for all. */
static void connect_all(struct end *ends, const struct end *own, unsigned self)
{
	for (unsigned peer = 0; peer < plan.size; peer++) {
		if (adapter_has(HAS_RC) && are_peers(self, peer))
			ends[peer] = *END(.beside = own, .shares_cqs = true, .depth = QUEUE_DEPTH);
		else
			ends[peer] = *own;
		board->addresses[self][peer] = ends[peer].own;
	}
	pthread_barrier_wait(&board->all);
	for (unsigned peer = 0; peer < plan.size; peer++)
		if (are_peers(self, peer))
			end_connect(&ends[peer], board->addresses[peer][self]);
}

/* mincore() tells of the memfd's pages, whichever process has touched them. */
static uint64_t resident_link_bytes(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	size_t page = sysconf(_SC_PAGESIZE);
	static unsigned char states[4096];
	char line[512];
	uint64_t bytes = 0;

	while (fgets(line, sizeof(line), maps)) {
		char *rest;
		uintptr_t start = strtoull(line, &rest, 16);
		size_t size = strtoull(rest + 1, NULL, 16) - start;

		if (!strstr(line, "verbsim-link"))
			continue;
		assert_in_range(size / page, 1, sizeof(states));
		assert_int_equal(mincore(pointer_from(start), size, states), 0);
		for (size_t i = 0; i < size / page; i++)
			bytes += (states[i] & 1) * page;
	}
	fclose(maps);
	return bytes;
}

static uint64_t link_bytes_once_idle(void)
{
	uint64_t limit = (uint64_t)(plan.size - 1) * IDLE_LINK_LIMIT;
	uint64_t deadline_ns = deadline_in_ms(WAIT_LIMIT_MS);
	uint64_t bytes;

	do {
		sleep(1);
		bytes = resident_link_bytes();
	} while (bytes > limit && clock_now_ns() < deadline_ns);
	return bytes;
}

static void await_completions(const struct end *own, unsigned count)
{
	uint64_t deadline_ns = deadline_in_ms(10 * WAIT_LIMIT_MS);
	struct ibv_wc wc;

	while (count) {
		int taken = ibv_poll_cq(own->send_cq, 1, &wc);

		assert_true(taken || clock_now_ns() < deadline_ns);
		assert_int_equal(taken ? wc.status : 0, IBV_WC_SUCCESS);
		count -= taken;
		if (!taken)
			usleep(plan.size * 40);
	}
}

/* Writers of one word each have a place of their own. Longer writes all have the same bytes. */
static size_t slot_of(unsigned writer)
{
	return plan.length == WORD ? (writer + 1) * WORD : plan.length;
}

static void take_part(void *number)
{
	unsigned self = (unsigned)(uintptr_t)number;
	struct end *ends = suite_alloc(plan.size * sizeof(*ends));
	struct end lender = { 0 };
	struct end *own;
	unsigned posted = 0;

	/* Closes the inherited sockets to the earlier members. */
	closefrom(STDERR_FILENO + 1);
	lender.context = open_adapter(self % 2 && is_over_udp());
	own = END(.beside = &lender, .has_one_cq = true, .depth = MEMBER_LIMIT,
		  .memory_size = 2 * (size_t)plan.length + MEMBER_LIMIT * WORD);
	connect_all(ends, own, self);
	pattern_fill(own->memory, plan.length, plan.length == WORD ? self : 0);
	board->connected++;
	while (!board->may_write)
		usleep(20000);
	for (unsigned peer = 0; peer < plan.size; peer++)
		if (writes_to(self, peer)) {
			POST(&ends[peer], IBV_WR_RDMA_WRITE, .length = plan.length,
			     .remote_offset = slot_of(self));
			posted++;
		}
	await_completions(own, posted);
	pthread_barrier_wait(&board->all);
	for (unsigned peer = 0; peer < plan.size; peer++)
		if (writes_to(peer, self))
			assert_pattern(own->memory + slot_of(peer), plan.length,
				       plan.length == WORD ? peer : 0);
	if (plan.measures_links)
		board->link_bytes += link_bytes_once_idle();
	pthread_barrier_wait(&board->all);
}

static void signal_targets(struct child *const *members, int number)
{
	for (unsigned i = plan.first_target; plan.first_target && i < plan.size; i++)
		assert_int_equal(kill(members[i]->pid, number), 0);
}

/* A member that fails leaves the others waiting. Returns whether none did. */
static bool await_members(struct child *const *members)
{
	for (unsigned left = plan.size; left; left--) {
		int status;
		pid_t pid = wait(&status);

		for (unsigned i = 0; i < plan.size; i++)
			if (members[i]->pid == pid)
				members[i]->pid = 0;
			else if (status && members[i]->pid)
				kill(members[i]->pid, SIGKILL);
		if (status)
			return false;
	}
	return true;
}

static void run_processes(struct plan chosen)
{
	struct child *members[MEMBER_LIMIT];
	pthread_barrierattr_t shared;
	int messages = memfd_create("messages", 0);
	int saved = dup(STDERR_FILENO);
	char text[512] = "";
	bool has_succeeded;

	plan = chosen;
	board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	pthread_barrierattr_init(&shared);
	pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(&board->all, &shared, plan.size);
	dup2(messages, STDERR_FILENO);
	for (unsigned i = 0; i < plan.size; i++)
		members[i] = child_fork(take_part, pointer_from(i));
	dup2(saved, STDERR_FILENO);
	for (uint64_t deadline_ns = deadline_in_ms(4 * WAIT_LIMIT_MS);
	     board->connected < plan.size && clock_now_ns() < deadline_ns;)
		usleep(10000);
	signal_targets(members, SIGSTOP);
	board->may_write = true;
	if (plan.first_target)
		sleep(2);
	signal_targets(members, SIGCONT);
	has_succeeded = await_members(members);
	assert_true(pread(messages, text, sizeof(text) - 1, 0) >= 0);
	assert_string_equal(text, "");
	assert_true(has_succeeded);
}

TEST_CASE_IF(!is_over_udp(), clients_wait_for_servers_that_are_stopped)
{
	run_processes((struct plan){ .size = 36 + 32, .first_target = 36, .length = WORD });
}

TEST_CASE(all_write_to_all)
{
	const char *size = getenv("PROCESS_COUNT");
	unsigned members = size ? strtoul(size, NULL, 10) : is_over_udp() ? 48 : 64;

	assert_in_range(members, 2, MEMBER_LIMIT);
	run_processes((struct plan){ .size = members, .length = WORD });
}

TEST_CASE_IF(!is_over_udp(), idle_links_give_their_memory_back)
{
	enum {
		SIZE = 8,
		PAIRS = SIZE * (SIZE - 1) / 2
	};

	run_processes((struct plan){ .size = SIZE, .length = 1 << 20, .measures_links = true });
	/* Both ends have counted each link. */
	print_message("%ju KiB for each pair\n", (uintmax_t)board->link_bytes / 2 / PAIRS / 1024);
	assert_in_range(board->link_bytes / 2 / PAIRS, !is_soft_roce(), IDLE_LINK_LIMIT);
}

int main(int argc, char **argv)
{
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ DESCRIPTORS, DESCRIPTORS }), 0);
	return run_test_cases(argc > 1 ? argv[1] : NULL, provider_confirm);
}
