/*
 * What a run's processes tell the `verbsim` command that started them. Each message has a
 * connection of its own to the socket runs/RUN_NAME/command, so no descriptor is kept. Its first
 * byte is its kind, and the rest is text.
 *
 * The senders need no lock, keep errno, and are not cancellation points.
 */
#pragma once

#include <stddef.h>

#include "rundir/config.h"

enum run_message_kind {
	RUN_MESSAGE_LISTENS = 'L',          /* on a port that the program chose */
	RUN_MESSAGE_LISTENS_ANYWHERE = 'l', /* on a port that the system chose */
	RUN_MESSAGE_LACKS = 'K',            /* "DEVICE FEATURE", both as numbers */
};

enum {
	RUN_MESSAGE_LIMIT = 64 * 1024
};

/* For the command. Returns a listening socket that does not block, or -errno. */
int run_messages_listen(const struct fabric_config *fabric);

/* Never waits. The message is lost if the command has ended. */
void run_message_tell(const struct fabric_config *fabric, enum run_message_kind kind,
		      const char *text);
