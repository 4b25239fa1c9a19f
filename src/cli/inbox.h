/* Takes the messages that a run's processes send to the command (rundir/messages.h). */
#pragma once

#include "cli/report/waits.h"

struct inbox {
	const struct run_options *options;
	int socket;
	struct findings findings;
	struct waits waits;
	bool server_listens;
	bool server_listens_anywhere;
	/* The last feature that an adapter was asked for, and lacks. */
	const struct nic_config *lacking_device; /* NULL if there was none */
	enum nic_feature lacking_feature;
};

/* Returns 0 or -errno. */
int inbox_open(struct inbox *inbox, const struct run_options *options);

/* Handles every message that is waiting. */
void inbox_read(struct inbox *inbox);

void inbox_close(struct inbox *inbox);
