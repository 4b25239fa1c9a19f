/*
 * Replaces a function pointer inside one of rdma-core's objects with a wrapper.
 *
 * Those objects have no room to save the original pointer, and providers have several variants of
 * each function. So a trampoline has a few entry points, each permanently tied to one original. A
 * call then needs no look-up, and nothing has to be undone when an object is destroyed.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

typedef void (*any_function)(void);

enum {
	TRAMPOLINE_ENTRIES = 8
};

struct trampoline {
	any_function entries[TRAMPOLINE_ENTRIES];
	_Atomic(any_function) originals[TRAMPOLINE_ENTRIES]; /* each is set once */
};

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define TRAMPOLINE_ENTRY(index, wrapper, give, type, parameters, ...)                              \
	static type wrapper##_##index parameters                                                   \
	{                                                                                          \
		any_function original = atomic_load_explicit(                                      \
			&wrapper##_trampoline.originals[index], memory_order_relaxed);             \
                                                                                                   \
		give wrapper((type(*) parameters)original, __VA_ARGS__);                           \
	}

#define TRAMPOLINE_ENTRY_NAME(index, wrapper, ...) (any_function) wrapper##_##index,

/* clang-format off */
#define FOR_EACH_ENTRY(item, ...)                                                                   \
	item(0, __VA_ARGS__) item(1, __VA_ARGS__) item(2, __VA_ARGS__) item(3, __VA_ARGS__)        \
	item(4, __VA_ARGS__) item(5, __VA_ARGS__) item(6, __VA_ARGS__) item(7, __VA_ARGS__)
/* clang-format on */

/*
 * DEFINE_TRAMPOLINE(wrapper, return type, (parameters), their names...) defines wrapper_trampoline,
 * whose entry points call wrapper(original, their names...).
 */
#define DEFINE_TRAMPOLINE(wrapper, ...) DEFINE_ENTRIES(wrapper, return, __VA_ARGS__)
#define DEFINE_VOID_TRAMPOLINE(wrapper, ...) DEFINE_ENTRIES(wrapper, , void, __VA_ARGS__)

#define DEFINE_ENTRIES(wrapper, ...)                                                               \
	static struct trampoline wrapper##_trampoline;                                             \
	FOR_EACH_ENTRY(TRAMPOLINE_ENTRY, wrapper, __VA_ARGS__)                                     \
	static struct trampoline wrapper##_trampoline = {                                          \
		.entries = { FOR_EACH_ENTRY(TRAMPOLINE_ENTRY_NAME, wrapper, __VA_ARGS__) },        \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

/*
 * Routes the function pointer `field` through the wrapper, unless it is NULL or no entry point is
 * left.
 */
#define WRAP(field, wrapper)                                                                       \
	((field) = (__typeof__(field))trampoline_entry_for(&wrapper##_trampoline,                  \
							   (any_function)(field)))

#define IS_WRAPPED(field, wrapper)                                                                 \
	trampoline_has_entry(&wrapper##_trampoline, (any_function)(field))

/* Returns `original` itself if it cannot, or need not, be wrapped. */
any_function trampoline_entry_for(struct trampoline *trampoline, any_function original);
bool trampoline_has_entry(const struct trampoline *trampoline, any_function function);
