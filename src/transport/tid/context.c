#include "transport/tid/context.h"

#include "util/random.h"

void tid_context_init(struct tid_context *context, uint8_t number, uint64_t seed)
{
	struct random random = { seed };

	*context = (struct tid_context){
		.number = number,
		.free_flows = UINT32_MAX,
		.free_pair_count = TID_PAIR_COUNT,
	};
	list_init(&context->flow_queue);
	list_init(&context->pair_queue);
	for (unsigned flow = 0; flow < TID_FLOW_COUNT; flow++)
		context->generations[flow] = (uint32_t)random_below(&random, TID_IDLE_GENERATION);
}

void tid_claim_init(struct tid_claim *claim, struct tid_context *context, struct path *const *path,
		    void (*on_turn)(struct timer *turn, uint64_t now_ns))
{
	*claim = (struct tid_claim){
		.context = context,
		.path = path,
		.flow = TID_NO_FLOW,
		.generation = TID_IDLE_GENERATION,
	};
	list_init(&claim->in_queue);
	timer_init(&claim->turn, on_turn);
}

static struct path *path_of(const struct tid_claim *claim)
{
	return *claim->path;
}

static struct tid_claim *head_of(const struct list *queue)
{
	return list_is_empty(queue) ? NULL : container_of(queue->next, struct tid_claim, in_queue);
}

static void begin_wait(struct tid_claim *claim, struct list *queue, enum tid_counter counter)
{
	if (list_is_linked(&claim->in_queue))
		return;
	list_append(queue, &claim->in_queue);
	path_of(claim)->counters->value[counter]++;
}

static void end_wait(struct tid_claim *claim)
{
	list_remove(&claim->in_queue);
	path_start_timer(path_of(claim), &claim->turn, 0);
}

unsigned tid_claim_position(const struct tid_claim *claim)
{
	const struct tid_context *context = claim->context;
	const struct list *queue =
		claim->flow == TID_NO_FLOW ? &context->flow_queue : &context->pair_queue;
	unsigned position = 0;

	for (const struct list *node = &claim->in_queue; node != queue; node = node->prev)
		position++;
	return position;
}

static void assign_flow(struct tid_claim *claim)
{
	struct tid_context *context = claim->context;

	if (!(context->free_flows & UINT32_C(1) << claim->last_flow))
		claim->last_flow = (uint8_t)__builtin_ctz(context->free_flows);
	claim->flow = claim->last_flow;
	context->free_flows &= ~(UINT32_C(1) << claim->flow);
	if (claim->generation == TID_IDLE_GENERATION)
		claim->generation = context->generations[claim->flow];
}

/* A flow is free only while the queue is empty, so taking one never overtakes a waiter. */
bool tid_claim_flow(struct tid_claim *claim)
{
	if (claim->flow != TID_NO_FLOW)
		return true;
	if (!claim->context->free_flows) {
		begin_wait(claim, &claim->context->flow_queue, TID_COUNT_FLOW_WAITS);
		return false;
	}
	assign_flow(claim);
	return true;
}

void tid_release_flow(struct tid_claim *claim)
{
	struct tid_context *context = claim->context;
	struct tid_claim *next = head_of(&context->flow_queue);

	if (claim->flow == TID_NO_FLOW)
		return;
	if (claim->sequence)
		claim->generation = tid_next_generation(claim->generation);
	claim->sequence = 0;
	context->generations[claim->flow] = claim->generation;
	context->free_flows |= UINT32_C(1) << claim->flow;
	claim->flow = TID_NO_FLOW;
	if (next) {
		assign_flow(next);
		end_wait(next);
	}
}

static void reserve_pairs(struct tid_claim *claim)
{
	claim->context->free_pair_count -= claim->wanted_pairs;
	claim->reserved_pairs += claim->wanted_pairs;
}

bool tid_claim_pairs(struct tid_claim *claim, unsigned count)
{
	struct tid_context *context = claim->context;

	if (claim->reserved_pairs >= count)
		return true;
	claim->wanted_pairs = (uint8_t)(count - claim->reserved_pairs);
	if (!list_is_empty(&context->pair_queue) ||
	    claim->wanted_pairs > context->free_pair_count) {
		begin_wait(claim, &context->pair_queue, TID_COUNT_SLOT_WAITS);
		return false;
	}
	reserve_pairs(claim);
	return true;
}

static void return_pairs(struct tid_context *context, unsigned count)
{
	struct tid_claim *next;

	context->free_pair_count += count;
	while ((next = head_of(&context->pair_queue)) &&
	       next->wanted_pairs <= context->free_pair_count) {
		reserve_pairs(next);
		end_wait(next);
	}
}

/* Takes the lowest free pair, so that a group of slots is used up before the next is begun. */
unsigned tid_map_pair(struct tid_claim *claim, const struct tid_pair *pair)
{
	struct tid_context *context = claim->context;
	unsigned word = 0;
	unsigned bit;

	while (context->mapped_pairs[word] == UINT64_MAX)
		word++;
	bit = (unsigned)__builtin_ctzll(~context->mapped_pairs[word]);
	context->mapped_pairs[word] |= UINT64_C(1) << bit;
	context->pairs[word * 64 + bit] = *pair;
	claim->reserved_pairs--;
	return word * 64 + bit;
}

void tid_unmap_pair(struct tid_context *context, unsigned number)
{
	context->mapped_pairs[number / 64] &= ~(UINT64_C(1) << number % 64);
	return_pairs(context, 1);
}

void tid_claim_end(struct tid_claim *claim)
{
	list_remove(&claim->in_queue);
	path_stop_timer(path_of(claim), &claim->turn);
	return_pairs(claim->context, claim->reserved_pairs);
	claim->reserved_pairs = 0;
	tid_release_flow(claim);
}
