/* Passes on one output stream of a child, with a label before each line. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
	RELAY_LINE_LIMIT = 16 * 1024 /* a longer line is passed on in pieces */
};

struct relay {
	const char *label;
	int from; /* -1 once it has ended */
	int to;
	size_t length; /* of the unfinished line */
	char line[RELAY_LINE_LIMIT];
};

/*
 * Returns the descriptor for the child to write to, or -errno. It is a terminal if `to` is one, so
 * that the child does not hold back its lines.
 */
int relay_open(struct relay *relay, const char *label, int to);

/* Passes on some of what is waiting. Returns whether there was anything. */
bool relay_read(struct relay *relay);

/* Passes on what is left. */
void relay_close(struct relay *relay);
