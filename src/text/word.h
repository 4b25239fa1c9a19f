/* Substrings of the user's input, and matching them against names. Nothing here allocates. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "util/user_error.h"

struct word {
	const char *start; /* NULL once word_take() has taken the last piece */
	int length;
};

/* The arguments for "%.*s", cut so that a user_error still has room for its advice. */
#define WORD_ARGS(word) ((word).length < 100 ? (word).length : 100), (word).start

struct word word_from(const char *text);
bool word_is(struct word word, const char *text);

/* Takes from `rest` the piece before the next separator, or else all of it. */
struct word word_take(struct word *rest, char separator);

/* Strips the blanks from both ends. */
struct word word_trim(struct word word);

/* Strips `prefix` from `word` if it is there, ignoring case. */
struct word word_without_prefix(struct word word, const char *prefix);

/* The names in a table whose rows each have one. A NULL name ends it early. */
struct names {
	const char *const *first;
	size_t count;
	size_t stride;
};

#define NAMES_IN(rows, count) ((struct names){ &(rows)[0].name, count, sizeof((rows)[0]) })
#define NAMES_OF(list) ((struct names){ list, (size_t)-1, sizeof(const char *) })

/*
 * Returns the index of `word` among `names`. Otherwise reports an unknown `what`, such as
 * "model", with the nearest name and all the valid ones.
 */
int word_choose(struct word word, struct names names, const char *what,
		struct user_error *user_error);
int word_choose_in_any_case(struct word word, struct names names, const char *what,
			    struct user_error *user_error);

/* Advice for words that people type in place of a valid name, and that resemble none. */
struct word_hint {
	const char *words; /* separated by spaces. NULL ends a table */
	const char *advice;
};

/* If the table has `word`, in any case, reports an unknown `what` with the advice: -EINVAL. Or 0.
 */
int word_refuse_with_hint(struct word word, const struct word_hint *hints, const char *what,
			  struct user_error *user_error);
