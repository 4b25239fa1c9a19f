#include "kernel/netlink/address_watch.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "nic/rocev2/machine.h"
#include "util/bits.h"
#include "util/log.h"
#include "util/system_call.h"

/* The messages are discarded, since all the addresses are read again. ENOBUFS only lost some. */
static void on_ready(struct reactor_source *source)
{
	struct address_watch *watch = container_of(source, struct address_watch, socket);
	long result;

	do
		result = system_call(SYS_recvfrom, source->fd, 0, 0, MSG_DONTWAIT);
	while (result >= 0 || result == -ENOBUFS);
	roce_reread_machine();
	watch->on_change(watch);
}

void address_watch_start(struct address_watch *watch, struct reactor *reactor)
{
	const struct sockaddr_nl groups = { .nl_family = AF_NETLINK,
					    .nl_groups = RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR };
	long fd = system_call(SYS_socket, AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	long err = fd < 0 ? fd : system_call(SYS_bind, fd, (long)&groups, sizeof(groups));

	watch->socket.on_ready = on_ready;
	if (!err)
		err = reactor_add(reactor, &watch->socket, (int)fd);
	else if (fd >= 0)
		system_call(SYS_close, fd);
	if (err)
		log_debug("changes of the machine's addresses will go unseen: %s",
			  strerror((int)-err));
	roce_reread_machine();
}
