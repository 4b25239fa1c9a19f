#include "check/stack.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unwind.h>

#include "check/symbols.h"
#include "util/bits.h"
#include "util/caller_state.h"

enum {
	FRAME_LIMIT = 24,
	SHAPE_BUCKET_BITS = 10,
	SHAPE_LIMIT = 1 << 14, /* recursion and threads can make any number */
	WORD = sizeof(uintptr_t),
};

struct stack {
	struct stack *next;
	unsigned depth;
	uintptr_t returns[FRAME_LIMIT];
};

/* How a stack lay in one thread's memory. */
struct shape {
	struct shape *next;
	const struct stack *stack;
	uintptr_t bottom;
	const uintptr_t
		*slots[FRAME_LIMIT]; /* NULL where a return address is not stored as it is */
};

struct walk {
	struct stack stack;
	struct shape shape;
	uintptr_t frame_start;
};

static struct {
	__typeof__(_Unwind_Backtrace) *backtrace;
	__typeof__(_Unwind_GetIPInfo) *get_ip;
	__typeof__(_Unwind_GetCFA) *get_cfa;
} unwinder;

/* These lists only grow, at the front, so readers need no lock. */
static _Atomic(struct stack *) stacks;
static _Atomic(struct shape *) *shapes;
static atomic_uint shape_count;

void stack_load_unwinder(void)
{
	void *library = dlopen("libgcc_s.so.1", RTLD_NOW);

	if (!library) {
		dlerror();
		return;
	}
	unwinder.backtrace = dlsym(library, "_Unwind_Backtrace");
	unwinder.get_ip = dlsym(library, "_Unwind_GetIPInfo");
	unwinder.get_cfa = dlsym(library, "_Unwind_GetCFA");
	if (unwinder.backtrace && unwinder.get_ip && unwinder.get_cfa)
		shapes = calloc(1 << SHAPE_BUCKET_BITS, sizeof(*shapes));
}

/* On arm64 a stored return address may carry a signature, above the 48 bits of the address. */
static inline bool is_return_to(uintptr_t stored, uintptr_t address)
{
#if defined(__aarch64__)
	return (stored ^ address) << 16 == 0;
#else
	return stored == address;
#endif
}

__attribute__((no_sanitize_address)) static const uintptr_t *
find_slot(uintptr_t start, uintptr_t end, uintptr_t value)
{
	for (uintptr_t above = end; above >= start + WORD; above -= WORD) {
		const uintptr_t *slot = pointer_from(above - WORD);

		if (is_return_to(*slot, value))
			return slot;
	}
	return NULL;
}

/* The unwinder gives a return address, and the end of the frame that will return there. */
static _Unwind_Reason_Code take_frame(struct _Unwind_Context *context, void *argument)
{
	struct walk *walk = argument;
	int is_interrupted;
	uintptr_t address = unwinder.get_ip(context, &is_interrupted);
	uintptr_t frame_end = unwinder.get_cfa(context);

	if (frame_end <= walk->shape.bottom)
		return _URC_NO_REASON;
	/* Beyond a signal's frame may lie another stack altogether. */
	if (!address || is_interrupted)
		return _URC_END_OF_STACK;
	walk->shape.slots[walk->stack.depth] = find_slot(walk->frame_start, frame_end, address);
	walk->stack.returns[walk->stack.depth++] = address;
	walk->frame_start = frame_end;
	return walk->stack.depth < FRAME_LIMIT ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static const struct stack *intern(const struct stack *found)
{
	struct stack *stack;

	for (stack = stacks; stack; stack = stack->next)
		if (memcmp(stack->returns, found->returns, sizeof(found->returns)) == 0)
			return stack;
	stack = malloc(sizeof(*stack));
	if (!stack)
		return NULL;
	*stack = *found;
	while (!atomic_compare_exchange_weak(&stacks, &stack->next, stack))
		continue;
	return stack;
}

static void remember(_Atomic(struct shape *) *bucket, const struct shape *found)
{
	struct shape *shape = shape_count < SHAPE_LIMIT ? malloc(sizeof(*shape)) : NULL;

	if (!shape)
		return;
	shape_count++;
	*shape = *found;
	while (!atomic_compare_exchange_weak(bucket, &shape->next, shape))
		continue;
}

__attribute__((noinline)) static const struct stack *unwind(_Atomic(struct shape *) *bucket,
							    uintptr_t bottom)
{
	struct caller_state caller = caller_state_save();
	struct walk walk = { .shape.bottom = bottom, .frame_start = bottom };

	unwinder.backtrace(take_frame, &walk);
	walk.shape.stack = intern(&walk.stack);
	if (walk.shape.stack)
		remember(bucket, &walk.shape);
	caller_state_restore(caller);
	return walk.shape.stack;
}

/* From the inside out, so that a slot is read only if the frames below it are as they were. */
__attribute__((no_sanitize_address)) static bool is_in_place(const struct shape *shape)
{
	const struct stack *stack = shape->stack;

	for (unsigned i = 0; i < stack->depth; i++)
		if (shape->slots[i] && !is_return_to(*shape->slots[i], stack->returns[i]))
			return false;
	return true;
}

__attribute__((noinline)) const struct stack *stack_here(void)
{
	uintptr_t bottom = (uintptr_t)__builtin_frame_address(0);
	_Atomic(struct shape *) *bucket;
	const struct stack *volatile found; /* a tail call would take this frame away */

	if (!shapes)
		return NULL;
	bucket = &shapes[hash_bits(bottom, SHAPE_BUCKET_BITS)];
	for (const struct shape *shape = *bucket; shape; shape = shape->next)
		if (shape->bottom == bottom && is_in_place(shape))
			return shape->stack;
	found = unwind(bucket, bottom);
	return found;
}

struct search {
	bool is_past_signal;
	bool has_found;
};

static _Unwind_Reason_Code look_for_verbsim(struct _Unwind_Context *context, void *argument)
{
	struct search *search = argument;
	int is_interrupted;
	uintptr_t address = unwinder.get_ip(context, &is_interrupted);

	search->is_past_signal |= is_interrupted;
	search->has_found = search->is_past_signal && symbol_is_verbsims(address);
	return search->has_found ? _URC_END_OF_STACK : _URC_NO_REASON;
}

bool stack_was_in_verbsim(void)
{
	struct search search = { 0 };

	if (shapes)
		unwinder.backtrace(look_for_verbsim, &search);
	return search.has_found;
}

void stack_print(const struct stack *stack, FILE *out)
{
	unsigned printed = 0;

	for (unsigned i = 0; i < stack->depth; i++) {
		/* A return address may already belong to the next line, or the next function. */
		uintptr_t call = stack->returns[i] - 1;

		if (symbol_is_verbsims(call))
			continue;
		fprintf(out, "    #%u ", printed++);
		symbol_print(call, out);
		fputc('\n', out);
	}
}
