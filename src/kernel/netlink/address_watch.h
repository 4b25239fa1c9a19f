/* Hears from Linux when one of the machine's interfaces gains or loses an IP address. */
#pragma once

#include "util/reactor.h"

struct address_watch {
	struct reactor_source socket; /* reactor_remove() ends the watch */
	/* Called under the engine's lock, once nic/rocev2/machine.h has the new addresses. */
	void (*on_change)(struct address_watch *watch);
};

/* Where a sandbox forbids netlink, changes go unseen. */
void address_watch_start(struct address_watch *watch, struct reactor *reactor);
