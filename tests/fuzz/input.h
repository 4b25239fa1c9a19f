/*
 * A fuzzer's input, read as a series of choices. Once it is used up, every number is 0.
 *
 * A target makes its own seeds. With VERBSIM_FUZZ_SEEDS=DIRECTORY it runs with no input: numbers
 * are drawn at random, bytes stay as the product made them, and the choices are saved there.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "util/bits.h"

/* Each target defines this. What it defers is tidied up after it, as after a test. */
void fuzz_target(void);

bool fuzz_has_more(void);
uint32_t fuzz_below(uint32_t bound);

/* False once the input is used up. */
static inline bool fuzz_one_in(uint32_t count)
{
	return fuzz_below(count) == count - 1;
}

#define FUZZ_PICK(array) ((array)[fuzz_below(ARRAY_SIZE(array))])

/* Overwrites the bytes, as far as the input goes. */
void fuzz_rewrite(void *bytes, size_t length);

/* Changes a byte or a few. Unlike a rewrite, it keeps its meaning when earlier choices change. */
void fuzz_damage(uint8_t *bytes, size_t length);

/* The same for a structure: it may also give a whole field one of the values that limits lie at. */
void fuzz_damage_fields(void *structure, size_t size);
