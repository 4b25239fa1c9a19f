/*
 * Registered memory keeps its pages, whatever becomes of their address. MEMORY_CHANGES may hold a
 * pattern that picks among the changes of the first test.
 */
#include <fnmatch.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "conformance/process/memory_changes.h"
#include "conformance/process/roles.h"

enum seed {
	OLD = 1,
	NEW,
	WRITTEN,
	SENT,
};

enum {
	/* A message that straddles the start of a partial change. */
	MESSAGE_BYTES = 4000,
	MESSAGE_OFFSET = PART_OFFSET - 1001,
	IN_FLIGHT_BYTES = 4 << 20,
};

static const struct memory_change *change;
static unsigned variant;

struct remote_region {
	uint64_t address;
	uint32_t rkey;
};

static struct ibv_mr *register_with_rights(struct end *end, void *bytes, size_t length)
{
	struct ibv_mr *mr = ibv_reg_mr(end->pd, bytes, length, READ_WRITE_ACCESS);

	assert_non_null(mr);
	return mr;
}

/* A request on bytes of another region than the end's own. */
static struct request request_on(const struct end *end, enum ibv_wr_opcode opcode,
				 const struct ibv_mr *mr, size_t offset, uint32_t length)
{
	return REQUEST(opcode, .offset = (uintptr_t)mr->addr + offset - (uintptr_t)end->memory,
		       .length = length, .lkey = mr->lkey);
}

static void offer(struct end *end, const struct ibv_mr *mr)
{
	struct remote_region region = { (uintptr_t)mr->addr, mr->rkey };

	pair_swap(processes_of(end), &region, &region, sizeof(region));
}

static void aim_at_offer(struct end *end)
{
	struct remote_region region = { 0 };

	pair_swap(processes_of(end), &region, &region, sizeof(region));
	end->peer.memory = region.address;
	end->peer.rkey = region.rkey;
}

static void expect_part(const uint8_t *seen, const uint8_t *whole, size_t offset, size_t length)
{
	assert_memory_equal(seen, whole + offset, length);
}

static void *own_region(void *argument)
{
	struct end *end = argument;
	struct target target = { .offset = variant == PART ? PART_OFFSET : 0,
				 .length = variant == PART ? PART_BYTES : REGION_BYTES };
	size_t after = target.offset + target.length;
	struct request message;
	struct ibv_mr *mr;
	void *spare[8];

	/*
	 * Registering allocates memory. It reuses these blocks, and so puts nothing after the
	 * region in the heap.
	 */
	for (size_t i = 0; i < ARRAY_SIZE(spare); i++)
		spare[i] = malloc(16 << 10);
	change->allocate(&target);
	for (size_t i = 0; i < ARRAY_SIZE(spare); i++)
		free(spare[i]);
	pattern_fill(target.region, REGION_BYTES, OLD);
	mr = register_with_rights(end, target.region, REGION_BYTES);
	message = request_on(end, IBV_WR_SEND, mr, MESSAGE_OFFSET, MESSAGE_BYTES);
	assert_int_equal(receive_post(end, message), 0);
	change->change(&target);
	if (target.new_memory)
		pattern_fill(target.new_memory, target.length, NEW);
	offer(end, mr);

	pair_sync(processes_of(end));
	pattern_fill(end->memory, REGION_BYTES, WRITTEN);
	if (target.alias)
		expect_part(target.alias, end->memory, target.offset, target.length);
	expect_part(target.region, end->memory, 0, target.offset);
	expect_part(target.region + after, end->memory, after, REGION_BYTES - after);
	pair_sync(processes_of(end));

	assert_int_equal(next_status(end), IBV_WC_SUCCESS);
	assert_int_equal(request_post(end, message), 0);
	assert_int_equal(next_status(end), IBV_WC_SUCCESS);
	if (target.new_memory)
		assert_pattern(target.new_memory, target.length, NEW);
	assert_int_equal(ibv_dereg_mr(mr), 0);
	pair_sync(processes_of(end));
	return NULL;
}

static void owner(struct pair *pair)
{
	struct end *end = connect_to_peer(pair, REGION_BYTES);
	pthread_t thread;

	/* After this, the connection allocates nothing more. */
	exchange(end);
	if (variant != IN_THREAD) {
		own_region(end);
		return;
	}
	assert_int_equal(pthread_create(&thread, NULL, own_region, end), 0);
	assert_int_equal(pthread_join(thread, NULL), 0);
}

static void expect_to_read(struct end *end, uint32_t length, enum seed seed)
{
	memset(end->memory, 0, length);
	transfer(end, IBV_WR_RDMA_READ, length);
	assert_pattern(end->memory, length, seed);
}

static void user_of_old_key(struct pair *pair)
{
	struct end *end = connect_to_peer(pair, REGION_BYTES);

	exchange(end);
	aim_at_offer(end);
	expect_to_read(end, REGION_BYTES, OLD);
	pattern_fill(end->memory, REGION_BYTES, WRITTEN);
	transfer(end, IBV_WR_RDMA_WRITE, REGION_BYTES);
	expect_to_read(end, REGION_BYTES, WRITTEN);
	pair_sync(pair);
	pair_sync(pair);

	/* The owner receives this through the old key, and sends it back through that. */
	pattern_fill(end->memory, MESSAGE_BYTES, SENT);
	RECEIVE(end, .offset = MESSAGE_BYTES, .length = MESSAGE_BYTES);
	transfer(end, IBV_WR_SEND, MESSAGE_BYTES);
	assert_int_equal(next_status(end), IBV_WC_SUCCESS);
	assert_pattern(end->memory + MESSAGE_BYTES, MESSAGE_BYTES, SENT);
	pair_sync(pair);
}

TEST_CASE(the_adapter_keeps_the_old_pages)
{
	const char *chosen = getenv("MEMORY_CHANGES");

	for (change = memory_changes; change->name; change++)
		for (variant = ALL; variant <= IN_THREAD; variant *= 2) {
			if (!(change->variants & variant) ||
			    (chosen && fnmatch(chosen, change->name, FNM_EXTMATCH)))
				continue;
			print_message("%s%s\n", change->name,
				      variant == ALL    ? ""
				      : variant == PART ? ", on a part"
							: ", in a thread");
			run_pair(owner, user_of_old_key);
		}
}

static uint8_t *map_private(size_t length)
{
	void *memory =
		mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	assert_ptr_not_equal(memory, MAP_FAILED);
	return memory;
}

static enum ibv_wr_opcode opcode_in_flight;

static void unmap_under_request(struct pair *pair)
{
	struct end *end = connect_to_peer(pair, EXCHANGE_BYTES);
	uint8_t *source = map_private(IN_FLIGHT_BYTES);
	struct ibv_mr *mr = register_with_rights(end, source, IN_FLIGHT_BYTES);
	size_t offset = variant == PART ? PART_OFFSET : 0;
	size_t length = variant == PART ? PART_BYTES : IN_FLIGHT_BYTES;

	exchange(end);
	pattern_fill(source, IN_FLIGHT_BYTES, OLD);
	pair_sync(pair);
	/* So that the request is still in flight. */
	stop_process(pair->child);
	assert_int_equal(
		request_post(end, request_on(end, opcode_in_flight, mr, 0, IN_FLIGHT_BYTES)), 0);
	assert_int_equal(munmap(source + offset, length), 0);
	assert_ptr_equal(mmap(source + offset, length, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0),
			 source + offset);
	pattern_fill(source + offset, length, NEW);
	assert_int_equal(kill(pair->child, SIGCONT), 0);
	assert_int_equal(next_status(end), IBV_WC_SUCCESS);
	pair_sync(pair);
}

static void await_old_bytes(struct pair *pair)
{
	struct end *end = connect_to_peer(pair, IN_FLIGHT_BYTES);

	exchange(end);
	if (opcode_in_flight == IBV_WR_SEND)
		RECEIVE(end, .length = IN_FLIGHT_BYTES);
	pair_sync(pair);
	pair_sync(pair);
	if (opcode_in_flight == IBV_WR_SEND)
		assert_int_equal(next_status(end), IBV_WC_SUCCESS);
	assert_pattern(end->memory, IN_FLIGHT_BYTES, OLD);
}

TEST_CASE(a_request_in_flight_keeps_its_source)
{
	for (variant = ALL; variant <= PART; variant *= 2) {
		opcode_in_flight = IBV_WR_RDMA_WRITE;
		run_pair(unmap_under_request, await_old_bytes);
		opcode_in_flight = IBV_WR_SEND;
		/* SRD's sends are one packet. */
		if (adapter_has(HAS_RC))
			run_pair(unmap_under_request, await_old_bytes);
	}
}

enum {
	ROUNDS = 3000,
	LAST_VALUE = -1,
};

/* A peer may store such writes itself, at the address that it was given. */
static void spin_then_unmap(struct pair *pair)
{
	size_t page = sysconf(_SC_PAGESIZE);
	struct end *end = connect_to_peer(pair, page);
	volatile int64_t *word = (volatile int64_t *)end->memory;

	wait_until(*word > ROUNDS / 2);
	assert_ptr_equal(mmap(end->memory, page, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
			 end->memory);
	pair_sync(pair);
	pair_sync(pair);
	assert_int_equal(*word, 0);
}

static void write_words(struct pair *pair)
{
	struct end *end = connect_to_peer(pair, sysconf(_SC_PAGESIZE));
	int64_t *word = (int64_t *)end->memory;

	for (*word = 1; *word < ROUNDS; ++*word)
		transfer(end, IBV_WR_RDMA_WRITE, sizeof(*word));
	pair_sync(pair);
	*word = LAST_VALUE;
	transfer(end, IBV_WR_RDMA_WRITE, sizeof(*word));
	*word = 0;
	transfer(end, IBV_WR_RDMA_READ, sizeof(*word));
	assert_int_equal(*word, LAST_VALUE);
	pair_sync(pair);
}

TEST_CASE(a_stream_of_small_writes_follows_the_pages)
{
	run_pair(spin_then_unmap, write_words);
}

static size_t resident_bytes(void)
{
	FILE *file = fopen("/proc/self/statm", "re");
	char text[128];

	assert_non_null(fgets(text, sizeof(text), file));
	fclose(file);
	return strtoul(strchr(text, ' '), NULL, 10) * sysconf(_SC_PAGESIZE);
}

static void share_and_deregister(void *unused)
{
	enum {
		LENGTH = 4 << 20,
		MOVED = 20000, /* a slow guest resends more than this, after its key has gone */
		REPEATS = 20
	};
	struct end *end = connect_on(open_adapter(true), NULL, LENGTH);
	size_t before = resident_bytes();

	(void)unused;
	for (int i = 0; i < REPEATS; i++) {
		uint8_t *bytes = map_private(LENGTH);
		struct ibv_mr *whole = register_with_rights(end, bytes, LENGTH);
		struct ibv_mr *inner = register_with_rights(end, bytes + 100, LENGTH / 2);

		assert_int_equal(munmap(bytes, LENGTH), 0);
		pattern_fill(end->memory, MOVED, i);
		end->peer.memory = (uintptr_t)bytes + 100;
		end->peer.rkey = whole->rkey;
		transfer(end, IBV_WR_RDMA_WRITE, MOVED);
		assert_int_equal(ibv_dereg_mr(whole), 0);
		end->peer.rkey = inner->rkey;
		expect_to_read(end, MOVED, i);
		assert_int_equal(ibv_dereg_mr(inner), 0);
	}
	assert_in_range(resident_bytes(), 0, before + 2 * (size_t)LENGTH);
}

TEST_CASE(regions_share_old_pages_which_go_with_the_last)
{
	run_alone(share_and_deregister);
}

static void *write_between_frees(void *argument)
{
	enum {
		BLOCK = 2 << 20,
		LENGTH = 4096
	};
	struct end *end = argument;
	uint8_t *block = malloc(BLOCK);
	uint8_t *volatile neighbour = malloc(BLOCK);
	struct ibv_mr *mr = register_with_rights(end, block + BLOCK / 2, LENGTH);

	end->peer.memory = (uintptr_t)mr->addr;
	end->peer.rkey = mr->rkey;
	free(block);
	pattern_fill(end->memory, LENGTH, WRITTEN);
	transfer(end, IBV_WR_RDMA_WRITE, LENGTH);
	free(neighbour);
	expect_to_read(end, LENGTH, WRITTEN);
	return NULL;
}

static void write_between_frees_in_new_heap(void *unused)
{
	struct end *end = connect_on(open_adapter(true), NULL, EXCHANGE_BYTES);
	pthread_t thread;

	exchange(end);
	assert_true(mallopt(M_MMAP_THRESHOLD, 8 << 20));
	assert_int_equal(pthread_create(&thread, NULL, write_between_frees, end), 0);
	assert_int_equal(pthread_join(thread, unused), 0);
}

TEST_CASE(a_write_to_a_freed_block_outlasts_its_heap)
{
	run_alone(write_between_frees_in_new_heap);
}

static void *_Atomic handed_block;

static void *free_what_is_handed(void *unused)
{
	for (;;)
		free(atomic_exchange(&handed_block, NULL));
	return unused;
}

/* The other thread shrinks the heap, and this one grows it again before that call has returned. */
static void register_while_another_thread_frees(void *unused)
{
	enum {
		BLOCK = 120000,
		BLOCKS = 4
	};
	struct end *end = connect_on(open_adapter(true), NULL, EXCHANGE_BYTES);
	uint64_t deadline_ns = deadline_in_ms(1000);
	pthread_t thread;

	exchange(end);
	assert_int_equal(pthread_create(&thread, NULL, free_what_is_handed, unused), 0);
	for (unsigned round = 0; clock_now_ns() < deadline_ns; round++) {
		uint8_t *volatile blocks[BLOCKS];
		struct ibv_mr *mr;

		for (size_t i = 0; i < BLOCKS; i++)
			blocks[i] = malloc(BLOCK);
		mr = register_with_rights(end, blocks[BLOCKS - 1] + BLOCK / 2, 8);
		end->peer.memory = (uintptr_t)mr->addr;
		end->peer.rkey = mr->rkey;
		pattern_fill(end->memory, 8, round);
		usleep(20);
		transfer(end, IBV_WR_RDMA_WRITE, 8);
		assert_pattern(mr->addr, 8, round);
		assert_int_equal(ibv_dereg_mr(mr), 0);
		for (size_t i = 0; i < BLOCKS - 1; i++)
			free(blocks[i]);
		while (handed_block)
			usleep(1);
		handed_block = blocks[BLOCKS - 1];
		usleep(1 + round % 20);
	}
	_exit(0);
}

TEST_CASE(another_threads_free_leaves_a_new_region_alone)
{
	run_alone(register_while_another_thread_frees);
}

static void add_to_old_word(void *unused)
{
	size_t page = sysconf(_SC_PAGESIZE);
	struct end *end = connect_on(open_adapter(true), NULL, page);
	uint64_t *words = (uint64_t *)map_private(2 * page);

	(void)unused;
	end->peer.memory = (uintptr_t)&words[1];
	end->peer.rkey = ibv_reg_mr(end->pd, words, 2 * page, ALL_ACCESS)->rkey;
	for (uint64_t step = 0; step < 4; step++) {
		if (step == 1)
			assert_int_equal(mprotect(words, page, PROT_READ), 0);
		if (step >= 2)
			assert_int_equal(munmap((uint8_t *)words + (step - 2) * page, page), 0);
		POST(end, IBV_WR_ATOMIC_FETCH_AND_ADD, .length = sizeof(*words), .operand = 5);
		assert_int_equal(next_status(end), IBV_WC_SUCCESS);
		assert_int_equal(*(uint64_t *)end->memory, 5 * step);
		if (step < 2)
			assert_int_equal(words[1], 5 * (step + 1));
	}
}

TEST_CASE_IF(adapter_has(HAS_ATOMICS), atomics_follow_the_pages)
{
	run_alone(add_to_old_word);
}
