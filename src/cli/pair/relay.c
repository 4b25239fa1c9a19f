#include "cli/pair/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <pty.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
	/* More than a pipe holds. It bounds the end, since a survivor may go on writing. */
	LAST_READ_LIMIT = 256
};

static int open_terminal(int like, int ends[2])
{
	struct termios modes;

	if (tcgetattr(like, &modes))
		return -1;
	modes.c_oflag &= ~OPOST;
	if (openpty(&ends[0], &ends[1], NULL, &modes, NULL))
		return -1;
	fcntl(ends[0], F_SETFD, FD_CLOEXEC);
	return fcntl(ends[1], F_SETFD, FD_CLOEXEC);
}

int relay_open(struct relay *relay, const char *label, int to)
{
	int ends[2];

	if (open_terminal(to, ends) && pipe2(ends, O_CLOEXEC))
		return -errno;
	fcntl(ends[0], F_SETFL, O_NONBLOCK);
	relay->label = label;
	relay->from = ends[0];
	relay->to = to;
	relay->length = 0;
	return ends[1];
}

static void write_line(const struct relay *relay, const char *line, size_t length)
{
	FILE *out = relay->to == STDOUT_FILENO ? stdout : stderr;
	char whole[RELAY_LINE_LIMIT + 32];
	size_t used = (size_t)snprintf(whole, sizeof(whole), "[%s] ", relay->label);

	memcpy(whole + used, line, length);
	whole[used + length] = '\n';
	fwrite(whole, 1, used + length + 1, out);
	fflush(out);
}

static void write_whole_lines(struct relay *relay)
{
	const char *end = relay->line + relay->length;
	const char *start = relay->line;
	const char *newline;

	for (; (newline = memchr(start, '\n', end - start)); start = newline + 1)
		write_line(relay, start, newline - start);
	relay->length = end - start;
	memmove(relay->line, start, relay->length);
	if (relay->length == sizeof(relay->line)) {
		write_line(relay, relay->line, relay->length);
		relay->length = 0;
	}
}

static void end(struct relay *relay)
{
	if (relay->length)
		write_line(relay, relay->line, relay->length);
	relay->length = 0;
	close(relay->from);
	relay->from = -1;
}

bool relay_read(struct relay *relay)
{
	ssize_t length;

	if (relay->from < 0)
		return false;
	length =
		read(relay->from, relay->line + relay->length, sizeof(relay->line) - relay->length);
	if (length > 0) {
		relay->length += length;
		write_whole_lines(relay);
	} else if (length == 0 || errno != EAGAIN) {
		end(relay);
	}
	return length > 0;
}

void relay_close(struct relay *relay)
{
	for (unsigned i = 0; i < LAST_READ_LIMIT && relay_read(relay); i++)
		continue;
	if (relay->from >= 0)
		end(relay);
}
