/*
 * Putting a wrapper in place of a function pointer inside one of rdma-core's objects.
 *
 * Those objects have no room for the pointer that is replaced, and providers have several variants
 * of each function. So a detour has a few entry points, each tied for good to one original. A call
 * then costs no look-up, and nothing has to be undone when an object goes.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

typedef void (*any_function)(void);

enum {
	DETOUR_LANES = 8
};

struct detour {
	any_function entries[DETOUR_LANES];
	_Atomic(any_function) originals[DETOUR_LANES]; /* each is set once */
};

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define DETOUR_ENTRY(lane, wrapper, give, type, parameters, ...)                                   \
	static type wrapper##_##lane parameters                                                    \
	{                                                                                          \
		any_function original = atomic_load_explicit(&wrapper##_detour.originals[lane],    \
							     memory_order_relaxed);                \
                                                                                                   \
		give wrapper((type(*) parameters)original, __VA_ARGS__);                           \
	}

#define DETOUR_ENTRY_NAME(lane, wrapper, ...) (any_function) wrapper##_##lane,

/* clang-format off */
#define FOR_EACH_LANE(item, ...)                                                                   \
	item(0, __VA_ARGS__) item(1, __VA_ARGS__) item(2, __VA_ARGS__) item(3, __VA_ARGS__)        \
	item(4, __VA_ARGS__) item(5, __VA_ARGS__) item(6, __VA_ARGS__) item(7, __VA_ARGS__)
/* clang-format on */

/*
 * DEFINE_DETOUR(wrapper, return type, (parameters), their names...) defines wrapper_detour, whose
 * entry points call wrapper(original, their names...).
 */
#define DEFINE_DETOUR(wrapper, ...) DEFINE_LANES(wrapper, return, __VA_ARGS__)
#define DEFINE_VOID_DETOUR(wrapper, ...) DEFINE_LANES(wrapper, , void, __VA_ARGS__)

#define DEFINE_LANES(wrapper, ...)                                                                 \
	static struct detour wrapper##_detour;                                                     \
	FOR_EACH_LANE(DETOUR_ENTRY, wrapper, __VA_ARGS__)                                          \
	static struct detour wrapper##_detour = {                                                  \
		.entries = { FOR_EACH_LANE(DETOUR_ENTRY_NAME, wrapper, __VA_ARGS__) },             \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

/* Leads the function pointer `field` through the wrapper, if it is set and a lane is left. */
#define DIVERT(field, wrapper)                                                                     \
	((field) = (__typeof__(field))detour_entry_for(&wrapper##_detour, (any_function)(field)))

#define IS_DIVERTED(field, wrapper) detour_has_entry(&wrapper##_detour, (any_function)(field))

/* Returns `original` itself if it cannot, or need not, be diverted. */
any_function detour_entry_for(struct detour *detour, any_function original);
bool detour_has_entry(const struct detour *detour, any_function function);
