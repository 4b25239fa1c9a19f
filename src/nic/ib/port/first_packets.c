#include "nic/ib/port/first_packets.h"

/* After this long without a response, the outstanding first packets count as lost. */
#define FIRST_PACKET_TIMEOUT_NS (8 * NS_PER_MS)

enum {
	FIRST_PACKET_LIMIT = 64
};

NOINLINE bool ib_first_packets_send(struct ib_route *route, struct path *link,
				    const struct packet *packet)
{
	if (route->first_packets < FIRST_PACKET_LIMIT) {
		bool is_sent = link->ops->send(link, packet);

		route->first_packets += is_sent;
		return is_sent;
	}
	if (route->first_packet_timer.deadline_ns == NEVER_NS) {
		route->has_response = false;
		timer_set(route->path.timers, &route->first_packet_timer,
			  clock_now_ns() + FIRST_PACKET_TIMEOUT_NS);
	}
	return false;
}

void ib_first_packets_on_timer(struct timer *timer, uint64_t now_ns)
{
	struct ib_route *route = container_of(timer, struct ib_route, first_packet_timer);

	(void)now_ns;
	if (!route->has_response && silence_is_loss(&route->path, &route->silence))
		route->first_packets = 0;
	/* Hold a reference, since a waiting QP that fails may drop its own. */
	route->users++;
	path_resume_waiters(&route->path);
	ib_route_put(route);
}
