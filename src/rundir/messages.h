/*
 * What a run's processes tell the `verbsim` command that started them. Each message has a
 * connection of its own to the socket runs/RUN_NAME/command, so no descriptor is kept. Its first
 * byte is its kind, and the rest is text.
 *
 * The senders need no lock, keep errno, and are not cancellation points.
 */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "rundir/config.h"

enum run_message_kind {
	RUN_MESSAGE_LISTENS = 'L',          /* on a port that the program chose */
	RUN_MESSAGE_LISTENS_ANYWHERE = 'l', /* on a port that the system chose */
	RUN_MESSAGE_LACKS = 'K',            /* "DEVICE FEATURE", both as numbers */
	RUN_MESSAGE_FINDING = 'F', /* see check/finding.h. The answer is the text to print */
	RUN_MESSAGE_WAITS = 'W',   /* a finding that holds only if every process sends one */
};

enum {
	RUN_MESSAGE_LIMIT = 64 * 1024
};

/* For the command. Returns a listening socket that does not block, or -errno. */
int run_messages_listen(const struct fabric_config *fabric);

/* The command's pid, or 0 if it has ended or is in a PID namespace that this process cannot see. */
pid_t run_messages_command(const struct fabric_config *fabric);

/* Never waits. The message is lost if the command has ended. */
void run_message_tell(const struct fabric_config *fabric, enum run_message_kind kind,
		      const char *text);

/*
 * Waits some seconds for an answer, which may be empty. Returns it for the caller to free, or NULL
 * if the command has ended or cannot be reached.
 */
char *run_message_ask(const struct fabric_config *fabric, enum run_message_kind kind,
		      const char *text);
