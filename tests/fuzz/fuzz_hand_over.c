/*
 * The UDP link's checks on a datagram, read from the socket or handed over by another process,
 * between real adapters that have traffic. A damaged address may be answered, so the target first
 * moves into a network namespace of its own, which has only a loopback interface.
 */
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "engine/state.h"
#include "fuzz/input.h"
#include "fuzz/live/peer.h"
#include "fuzz/live/wrap.h"
#include "link/udp/link.h"
#include "support/suite.h"

enum {
	EXIT_SKIPPED = 77,
	PARSED_BYTES = 64,
	SEALED_MINIMUM = 16,
};

static bool write_file(const char *path, const char *format, unsigned id)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);

	return fd >= 0 && dprintf(fd, format, id) > 0 && close(fd) == 0;
}

static bool become_own_administrator(void)
{
	uid_t user = geteuid();
	gid_t group = getegid();

	return unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0 &&
	       write_file("/proc/self/setgroups", "deny", 0) &&
	       write_file("/proc/self/uid_map", "%1$u %1$u 1", user) &&
	       write_file("/proc/self/gid_map", "%1$u %1$u 1", group);
}

/* Before libFuzzer starts a thread, after which there can be no new user namespace. */
__attribute__((constructor)) static void leave_the_network(void)
{
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	int fd;

	if (unshare(CLONE_NEWNET) && !become_own_administrator()) {
		fputs("skipped: this machine lets no ordinary user make namespaces\n", stderr);
		exit(EXIT_SKIPPED);
	}
	fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	assert_int_equal(ioctl(fd, SIOCSIFFLAGS, &loopback), 0);
	close(fd);
	/* So that each read gives one datagram. */
	setenv("VERBSIM_UDP_BATCHING", "0", 1);
}

static void damage(const struct udp_port *udp, const struct udp_endpoints *endpoints,
		   struct iovec *datagram)
{
	size_t reach = PARSED_BYTES >> fuzz_below(3);

	if (fuzz_one_in(4))
		datagram->iov_len = fuzz_below(datagram->iov_len + 1);
	else
		fuzz_damage_fields(datagram->iov_base, MIN_OF(datagram->iov_len, reach));
	if (udp->framing->seal && datagram->iov_len >= SEALED_MINIMUM && !fuzz_one_in(8))
		udp->framing->seal(endpoints, datagram, 1, datagram->iov_len);
}

static void send_again(const struct udp_endpoints *endpoints, struct iovec datagram)
{
	union udp_sockaddr to;
	socklen_t size = udp_to_sockaddr(&endpoints->to, &to);

	list_for_each(node, &engine.ports) {
		const struct udp_port *sender = container_of(node, struct port, in_engine)->udp;

		if (udp_same_host(&sender->socket.endpoint, &endpoints->from))
			sendto(sender->socket.fd, datagram.iov_base, datagram.iov_len, MSG_DONTWAIT,
			       &to.any, size);
	}
}

/* Reads a datagram as the wrong process would. The port stands in for that one, too. */
static void intercept(struct udp_port *udp)
{
	static uint8_t bytes[UINT16_MAX];
	struct udp_endpoints endpoints = { .to = udp->socket.endpoint };
	union udp_sockaddr from;
	socklen_t size = sizeof(from);
	struct iovec datagram = { bytes, 0 };

	if (recv(udp->socket.fd, bytes, 0, MSG_DONTWAIT | MSG_PEEK) < 0 || !fuzz_one_in(3))
		return;
	datagram.iov_len =
		recvfrom(udp->socket.fd, bytes, sizeof(bytes), MSG_DONTWAIT, &from.any, &size);
	endpoints.from = udp_from_sockaddr(&from);
	if (fuzz_one_in(2))
		damage(udp, &endpoints, &datagram);
	if (fuzz_one_in(3)) {
		send_again(&endpoints, datagram);
		return;
	}
	if (fuzz_one_in(8))
		fuzz_damage_fields(&endpoints, sizeof(endpoints));
	udp_port_hand_over(udp, udp->port->slot, &endpoints, datagram);
}

WRAPPED(udp_port_receive);

bool __wrap_udp_port_receive(struct udp_port *udp)
{
	if (fuzz_has_more())
		intercept(udp);
	return __real_udp_port_receive(udp);
}

void fuzz_target(void)
{
	peer_fuzz_traffic(FABRIC_LINK_UDP, 16);
}
