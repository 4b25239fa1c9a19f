#include "text/word.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <strings.h>

#include "util/bits.h"

enum {
	COMPARED_MAX = 32
};

struct word word_from(const char *text)
{
	return (struct word){ text, (int)strlen(text) };
}

bool word_is(struct word word, const char *text)
{
	return strlen(text) == (size_t)word.length && memcmp(word.start, text, word.length) == 0;
}

struct word word_take(struct word *rest, char separator)
{
	const char *end = memchr(rest->start, separator, rest->length);
	struct word piece = *rest;

	if (end) {
		piece.length = (int)(end - piece.start);
		*rest = (struct word){ end + 1, rest->length - piece.length - 1 };
	} else {
		*rest = (struct word){ NULL, 0 };
	}
	return piece;
}

struct word word_trim(struct word word)
{
	while (word.length && isspace((unsigned char)word.start[0]))
		word = (struct word){ word.start + 1, word.length - 1 };
	while (word.length && isspace((unsigned char)word.start[word.length - 1]))
		word.length--;
	return word;
}

struct word word_without_prefix(struct word word, const char *prefix)
{
	int length = (int)strlen(prefix);

	if (word.length < length || strncasecmp(word.start, prefix, length) != 0)
		return word;
	return (struct word){ word.start + length, word.length - length };
}

static const char *name_at(struct names names, size_t index)
{
	if (index >= names.count)
		return NULL;
	return *(const char *const *)((const char *)names.first + index * names.stride);
}

static bool is_same_letter(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* How many letters must be added, dropped, changed or swapped to turn one into the other. */
static int edit_distance(struct word a, struct word b)
{
	int cost[COMPARED_MAX + 1][COMPARED_MAX + 1] = { 0 };

	if (a.length > COMPARED_MAX || b.length > COMPARED_MAX)
		return COMPARED_MAX;
	for (int i = 0; i <= a.length; i++)
		cost[i][0] = i;
	for (int j = 0; j <= b.length; j++)
		cost[0][j] = j;
	for (int i = 1; i <= a.length; i++) {
		for (int j = 1; j <= b.length; j++) {
			int best = cost[i - 1][j - 1] +
				   !is_same_letter(a.start[i - 1], b.start[j - 1]);

			best = MIN_OF(best, MIN_OF(cost[i - 1][j], cost[i][j - 1]) + 1);
			if (i > 1 && j > 1 && a.start[i - 1] == b.start[j - 2] &&
			    a.start[i - 2] == b.start[j - 1])
				best = MIN_OF(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = best;
		}
	}
	return cost[a.length][b.length];
}

/* NULL unless one name is both near and nearer than all the others. */
static const char *nearest_name(struct word word, struct names names)
{
	int least = MAX_OF(word.length / 5, 1);
	const char *nearest = NULL;
	bool is_tied = false;
	const char *name;

	for (size_t i = 0; (name = name_at(names, i)); i++) {
		bool abbreviates = word.length > 2 && strncmp(name, word.start, word.length) == 0;
		int distance = abbreviates ? 1 : edit_distance(word, word_from(name));

		if (distance > least)
			continue;
		is_tied = nearest && distance == least;
		least = distance;
		nearest = name;
	}
	return is_tied ? NULL : nearest;
}

int word_choose(struct word word, struct names names, const char *what,
		struct user_error *user_error)
{
	const char *name;

	for (size_t i = 0; (name = name_at(names, i)); i++)
		if (word_is(word, name))
			return (int)i;

	refuse_input(user_error, "unknown %s '%.*s'", what, WORD_ARGS(word));
	name = nearest_name(word, names);
	if (name)
		user_error_append(user_error, " (did you mean '%s'?)", name);
	for (size_t i = 0; (name = name_at(names, i)); i++)
		user_error_append(user_error, "%s%s", i ? ", " : "; the valid ones are: ", name);
	return -EINVAL;
}

int word_choose_in_any_case(struct word word, struct names names, const char *what,
			    struct user_error *user_error)
{
	const char *name;

	for (size_t i = 0; (name = name_at(names, i)); i++)
		if (strlen(name) == (size_t)word.length &&
		    strncasecmp(word.start, name, word.length) == 0)
			return (int)i;
	return word_choose(word, names, what, user_error);
}

int word_refuse_with_hint(struct word word, const struct word_hint *hints, const char *what,
			  struct user_error *user_error)
{
	for (; hints->words; hints++)
		for (struct word rest = word_from(hints->words); rest.start;) {
			struct word known = word_take(&rest, ' ');

			if (known.length == word.length &&
			    strncasecmp(known.start, word.start, word.length) == 0)
				return refuse_input(user_error, "unknown %s '%.*s'; %s", what,
						    WORD_ARGS(word), hints->advice);
		}
	return 0;
}
