#include "cli/screen.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "util/bits.h"
#include "util/clock.h"

#define CLEAR_SCREEN "\033[H\033[J"

enum {
	USUAL_ROWS = 24,
	USUAL_COLUMNS = 80,
};

static struct termios original_modes;
static bool reads_keys;

static void die_of(int number)
{
	tcsetattr(STDIN_FILENO, TCSANOW, &original_modes);
	(void)signal(number, SIG_DFL);
	(void)raise(number);
}

void screen_open(void)
{
	static const int fatal[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
	struct termios modes;

	reads_keys =
		tcgetpgrp(STDIN_FILENO) == getpgrp() && !tcgetattr(STDIN_FILENO, &original_modes);
	if (!reads_keys)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(fatal); i++)
		(void)signal(fatal[i], die_of);
	modes = original_modes;
	modes.c_lflag &= ~(ICANON | ECHO);
	modes.c_cc[VMIN] = 1;
	modes.c_cc[VTIME] = 0;
	tcsetattr(STDIN_FILENO, TCSANOW, &modes);
}

void screen_close(void)
{
	if (reads_keys)
		tcsetattr(STDIN_FILENO, TCSANOW, &original_modes);
	putchar('\n');
}

static struct winsize size_now(void)
{
	struct winsize size = { 0 };

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) || !size.ws_row || !size.ws_col)
		return (struct winsize){ .ws_row = USUAL_ROWS, .ws_col = USUAL_COLUMNS };
	return size;
}

static unsigned count_lines(const char *text)
{
	unsigned count = 0;

	for (; *text; text++)
		count += *text == '\n';
	return count;
}

/* The last row is kept for the prompt. */
bool screen_has_room(const char *text)
{
	return count_lines(text) < size_now().ws_row;
}

void screen_draw(const char *text)
{
	const struct winsize size = size_now();

	fputs(CLEAR_SCREEN, stdout);
	for (unsigned row = 1; *text && row < size.ws_row; row++) {
		int length = (int)strcspn(text, "\n");

		printf("%.*s\n", MIN_OF(length, size.ws_col), text);
		text += length + (text[length] != '\0');
	}
	if (*text)
		printf("and %u more lines; ", count_lines(text));
	fputs(reads_keys ? "q quits" : "Ctrl-C quits", stdout);
	fflush(stdout);
}

bool screen_wait(uint64_t interval_ns)
{
	struct pollfd keys = { reads_keys ? STDIN_FILENO : -1, POLLIN, 0 };
	uint64_t deadline_ns = clock_now_ns() + interval_ns;
	uint64_t now_ns;
	char key;

	while ((now_ns = clock_now_ns()) < deadline_ns) {
		const struct timespec left = timespec_from_ns(deadline_ns - now_ns);

		if (ppoll(&keys, 1, &left, NULL) > 0 &&
		    (read(STDIN_FILENO, &key, 1) != 1 || key == 'q' || key == 'Q'))
			return false;
	}
	return true;
}
