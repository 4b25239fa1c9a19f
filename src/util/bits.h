/* Arithmetic, bit fields and compiler hints that every layer uses. */
#pragma once

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
	      "the adapters' little-endian rings are read as plain integers");

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define MIN_OF(a, b) ((a) < (b) ? (a) : (b))
#define MAX_OF(a, b) ((a) > (b) ? (a) : (b))
/*
 * Marks a rarely called function. If inlined, it would make its caller save registers on the fast
 * path too.
 */
#define NOINLINE __attribute__((noinline))
/*
 * Marks a static function that the compiler would not inline by itself, but should. A function that
 * other files call gets only `inline`, since a forced inlining across files can fail a build.
 */
#define ALWAYS_INLINE __attribute__((always_inline)) inline
#define EXPORTED __attribute__((visibility("default")))

enum {
	CACHE_LINE = 64
};

static inline uint32_t field_get(uint32_t mask, uint32_t word)
{
	return (word & mask) >> __builtin_ctz(mask);
}

static inline uint32_t field_prep(uint32_t mask, uint32_t value)
{
	return (value << __builtin_ctz(mask)) & mask;
}

static inline bool is_pow2(uint64_t value)
{
	return value && !(value & (value - 1));
}

/* 0 rounds up to 1. */
static inline uint64_t round_up_pow2(uint32_t value)
{
	return value <= 1 ? 1 : UINT64_C(1) << (32 - __builtin_clz(value - 1));
}

static inline uint32_t round_down_pow2(uint32_t value)
{
	return value ? UINT32_C(1) << (31 - __builtin_clz(value)) : 0;
}

static inline uint64_t align_up(uint64_t value, uint64_t pow2)
{
	return (value + pow2 - 1) & ~(pow2 - 1);
}

/* A multiplicative hash of `bits` bits, which spreads even regularly spaced values. */
static inline uint32_t hash_bits(uint64_t value, unsigned bits)
{
	return (uint32_t)(value * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits));
}

static inline bool is_all_zero(const void *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if (((const uint8_t *)bytes)[i])
			return false;
	return true;
}

/* ABIs carry addresses as 64-bit integers. */
static inline void *pointer_from(uint64_t address)
{
	return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}
