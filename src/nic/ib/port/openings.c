#include "nic/ib/port/openings.h"

/* After this much silence, the openings that are out count as lost. */
#define OPENING_WAIT_LIMIT_NS (8 * NS_PER_MS)

enum {
	OPENING_LIMIT = 64
};

OFF_PATH bool ib_openings_send(struct ib_route *route, struct path *link,
			       const struct packet *packet)
{
	if (route->openings < OPENING_LIMIT) {
		bool is_sent = link->ops->send(link, packet);

		route->openings += is_sent;
		return is_sent;
	}
	if (route->opening_timer.deadline_ns == NEVER_NS) {
		route->has_answered = false;
		timer_set(route->path.timers, &route->opening_timer,
			  clock_now_ns() + OPENING_WAIT_LIMIT_NS);
	}
	return false;
}

void ib_openings_on_timer(struct timer *timer, uint64_t now_ns)
{
	struct ib_route *route = container_of(timer, struct ib_route, opening_timer);

	(void)now_ns;
	if (!route->has_answered && silence_is_loss(&route->path, &route->silence))
		route->openings = 0;
	/* A waiter that fails may drop its use of the route. */
	route->users++;
	path_resume_waiters(&route->path);
	ib_route_put(route);
}
