#include "check/stack.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unwind.h>

#include "check/modules.h"
#include "util/bits.h"
#include "util/caller_state.h"

enum {
	LAYOUT_BUCKET_BITS = 10,
	LAYOUT_LIMIT = 1 << 14, /* recursion and threads can make any number */
	WORD = sizeof(uintptr_t),
};

/* Where a call stack's return addresses lay in one thread's memory. */
struct layout {
	struct layout *next;
	const struct stack *stack;
	uintptr_t bottom;
	const uintptr_t *slots[STACK_FRAME_LIMIT]; /* NULL where the return address was not found */
};

struct walk {
	struct stack stack;
	struct layout layout;
	uintptr_t frame_start;
};

static struct {
	__typeof__(_Unwind_Backtrace) *backtrace;
	__typeof__(_Unwind_GetIPInfo) *get_ip;
	__typeof__(_Unwind_GetCFA) *get_cfa;
} unwinder;

/* These lists only grow, at the front, so readers need no lock. */
static _Atomic(struct stack *) stacks;
static _Atomic(struct layout *) *layouts;
static atomic_uint layout_count;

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
		layouts = calloc(1 << LAYOUT_BUCKET_BITS, sizeof(*layouts));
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

	if (frame_end <= walk->layout.bottom)
		return _URC_NO_REASON;
	/* Stop at a signal frame, since the frames beyond it may be on another stack. */
	if (!address || is_interrupted)
		return _URC_END_OF_STACK;
	walk->layout.slots[walk->stack.depth] = find_slot(walk->frame_start, frame_end, address);
	walk->stack.returns[walk->stack.depth++] = address;
	walk->frame_start = frame_end;
	return walk->stack.depth < STACK_FRAME_LIMIT ? _URC_NO_REASON : _URC_END_OF_STACK;
}

const struct stack *stack_intern(const struct stack *found)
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

static void remember(_Atomic(struct layout *) *bucket, const struct layout *found)
{
	struct layout *layout = layout_count < LAYOUT_LIMIT ? malloc(sizeof(*layout)) : NULL;

	if (!layout)
		return;
	layout_count++;
	*layout = *found;
	while (!atomic_compare_exchange_weak(bucket, &layout->next, layout))
		continue;
}

__attribute__((noinline)) static const struct stack *unwind(_Atomic(struct layout *) *bucket,
							    uintptr_t bottom)
{
	struct caller_state caller = caller_state_save();
	struct walk walk = { .layout.bottom = bottom, .frame_start = bottom };

	unwinder.backtrace(take_frame, &walk);
	walk.layout.stack = stack_intern(&walk.stack);
	if (walk.layout.stack)
		remember(bucket, &walk.layout);
	caller_state_restore(caller);
	return walk.layout.stack;
}

/* Checks the innermost frame first, so that a slot is read only if the frames inside it match. */
__attribute__((no_sanitize_address)) static bool is_in_place(const struct layout *layout)
{
	const struct stack *stack = layout->stack;

	for (unsigned i = 0; i < stack->depth; i++)
		if (layout->slots[i] && !is_return_to(*layout->slots[i], stack->returns[i]))
			return false;
	return true;
}

__attribute__((noinline)) const struct stack *stack_here(void)
{
	uintptr_t bottom = (uintptr_t)__builtin_frame_address(0);
	_Atomic(struct layout *) *bucket;
	const struct stack *volatile found; /* volatile, as a tail call would remove this frame */

	if (!layouts)
		return NULL;
	bucket = &layouts[hash_bits(bottom, LAYOUT_BUCKET_BITS)];
	for (const struct layout *layout = *bucket; layout; layout = layout->next)
		if (layout->bottom == bottom && is_in_place(layout))
			return layout->stack;
	found = unwind(bucket, bottom);
	return found;
}

void stack_take(struct stack *stack)
{
	uintptr_t bottom = (uintptr_t)__builtin_frame_address(0);
	struct walk walk = { .layout.bottom = bottom, .frame_start = bottom };

	if (layouts)
		unwinder.backtrace(take_frame, &walk);
	*stack = walk.stack;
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
	search->has_found = search->is_past_signal && module_is_verbsims(address);
	return search->has_found ? _URC_END_OF_STACK : _URC_NO_REASON;
}

bool stack_was_in_verbsim(void)
{
	struct search search = { 0 };

	if (layouts)
		unwinder.backtrace(look_for_verbsim, &search);
	return search.has_found;
}
