#include "kernel/host/listeners.h"

#include <stdatomic.h>

#include "config/hosts.h"
#include "rundir/messages.h"
#include "util/system_call.h"

/* A bit for each port that this process, or the parent that forked it, has asked for. */
static _Atomic uint8_t chosen_ports[(UINT16_MAX + 1) / CHAR_BIT];

/* 0 for an address that has no port. It lies at the same offset in both families. */
static uint16_t port_of(const struct sockaddr *address)
{
	bool is_ip = address->sa_family == AF_INET || address->sa_family == AF_INET6;

	return is_ip ? ((const struct sockaddr_in *)address)->sin_port : 0;
}

static const struct run_config *run_of_server(void)
{
	const struct run_config *run = run_config_get();

	return run && run->is_pair && hosts_own_number(run) == 0 ? run : NULL;
}

void listeners_after_bind(const struct sockaddr *address)
{
	uint16_t port = port_of(address);

	if (port && run_of_server())
		chosen_ports[port / CHAR_BIT] |= 1U << port % CHAR_BIT;
}

void listeners_after_listen(int fd)
{
	const struct run_config *run = run_of_server();
	struct sockaddr_in6 own = { 0 };
	socklen_t size = sizeof(own);
	uint16_t port;

	if (!run || system_call(SYS_getsockname, fd, (long)&own, (long)&size))
		return;
	port = port_of((const struct sockaddr *)&own);
	if (chosen_ports[port / CHAR_BIT] >> port % CHAR_BIT & 1)
		run_message_tell(&run->fabric, RUN_MESSAGE_LISTENS, "");
}
