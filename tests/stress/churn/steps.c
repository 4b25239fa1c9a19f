/* The steps of a session that depend on the peer: how they wait, and which failures they accept. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>

#include "pair/must.h"
#include "session.h"
#include "util/bits.h"

#define REST_NS (20 * NS_PER_MS)
/* Half of the shortest silence after which a QP on the UDP link may give up. */
#define STALL_NS (250 * NS_PER_MS)
#define SPIN_NS (300 * NS_PER_US)
#define SHORTEST_NAP_NS (60 * NS_PER_US)
#define LONGEST_FUSE_NS (2 * NS_PER_MS)
#define FORK_CHANCE 0.002

enum {
	STARVATION_LOOKS = 8
};

static struct session *session_of(struct endpoint *endpoint)
{
	return container_of(endpoint, struct session, endpoint);
}

static uint64_t show_presence(struct session *session)
{
	uint64_t now_ns = clock_now_ns();

	if (now_ns - session->seat->seen_at_ns > STALL_NS)
		session->seat->stalled_at_ns = now_ns;
	session->seat->seen_at_ns = now_ns;
	return now_ns;
}

void session_await(struct session *session, const char *awaited)
{
	session->awaited = awaited;
	session->awaited_since_ns = show_presence(session);
}

bool session_rest(struct session *session, int fd, uint64_t ns)
{
	struct timespec timeout = timespec_from_ns(MIN_OF(ns, REST_NS));
	/* The socket may outlive the peer, in a child. */
	struct pollfd fds[] = {
		{ .fd = fd, .events = POLLIN },
		{ .fd = session->has_peer_left ? -1 : session->socket, .events = POLLRDHUP },
		{ .fd = session->has_peer_died ? -1 : session->peer_process, .events = POLLIN },
	};

	ppoll(fds, ARRAY_SIZE(fds), &timeout, NULL);
	session->has_peer_died |= fds[2].revents || session->peer_process < 0;
	session->has_peer_left |= fds[1].revents || session->has_peer_died;
	session->is_broken |= session->has_peer_left;
	if (show_presence(session) - session->awaited_since_ns > HANG_NS)
		errx(EXIT_FAILURE, "hung, waiting for %s", session->awaited);
	return fds[0].revents;
}

void session_await_readable(struct session *session, int fd, const char *awaited)
{
	session_await(session, awaited);
	while (!session_rest(session, fd, REST_NS))
		if (session->has_peer_left)
			longjmp(session->escape, ESCAPE_LEFT_ALONE);
}

static bool peer_has_stalled(const struct session *session)
{
	const struct board_seat *seat = &board->seats[session->peer.seat];

	if (seat->seen_at_ns + STALL_NS < clock_now_ns() ||
	    seat->stalled_at_ns >= session->round_began_ns)
		return true;
	/* On a busy machine it may be only the adapter's thread that cannot run. */
	for (int looks = 0; looks < STARVATION_LOOKS; looks++) {
		uint64_t starved_ns = starvation_ns(session->peer_pid);

		if (starved_ns < session->peer_starved_ns ||
		    starved_ns > session->peer_starved_ns + STALL_NS)
			return true; /* less, if it has gone meanwhile */
		nap(STALL_NS);
	}
	return false;
}

void session_check_failure(struct session *session, bool is_timeout, const char *what, int code)
{
	session->is_broken = true;
	if (session->seat->is_leaving || board->seats[session->peer.seat].is_leaving ||
	    board->runs[session->peer.run].is_doomed || board->has_failed)
		return;
	if (!is_timeout || !board->is_udp || !peer_has_stalled(session))
		errx(EXIT_FAILURE, "%s (%d), though nothing is wrong with the peer", what, code);
	board->tallies[TALLY_TIMEOUTS]++;
	session->ending = END_BY_DESTROYING;
	longjmp(session->escape, ESCAPE_TO_LEAVE);
}

/* The signal comes in the middle of whatever the process is doing by then. */
static void light_fuse(struct session *session)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL };
	struct itimerspec fuse = {
		.it_value = timespec_from_ns(1 + random_below(&session->own, LONGEST_FUSE_NS)),
	};
	timer_t timer;

	session->seat->is_leaving = true;
	board->tallies[TALLY_KILLS]++;
	if (timer_create(CLOCK_MONOTONIC, &event, &timer) || timer_settime(timer, 0, &fuse, NULL))
		err(EXIT_FAILURE, "cannot set a timer");
}

static void take_step(struct session *session)
{
	if (session->member->fork && random_chance(&session->own, FORK_CHANCE))
		session->member->fork(&session->own);
	if (session->ending == END_TIDILY || session->seat->is_leaving ||
	    session->steps_to_ending--)
		return;
	if (session->ending == END_BY_KILL)
		light_fuse(session);
	else
		longjmp(session->escape, ESCAPE_TO_LEAVE);
}

void session_meet(struct session *session)
{
	(void)send(session->socket, &session->note, sizeof(session->note), MSG_NOSIGNAL);
	session_await_readable(session, session->socket, "the peer's note");
	if (recv(session->socket, &session->peer, sizeof(session->peer), 0) <= 0) {
		session->has_peer_left = true;
		longjmp(session->escape, ESCAPE_LEFT_ALONE);
	}
}

static void meet(struct endpoint *endpoint)
{
	take_step(session_of(endpoint));
	session_meet(session_of(endpoint));
}

/* MANA refuses work once its QP is in error, and does not say how much of a chain it took. */
static void check_posted(struct session *session, int error)
{
	if (!error)
		return;
	session_check_failure(session, error == EINVAL, "posting failed", error);
	session->sends_in_flight = 0;
	longjmp(session->escape, ESCAPE_LEFT_ALONE);
}

static void post(struct endpoint *endpoint, struct ibv_send_wr *chain)
{
	struct session *session = session_of(endpoint);

	for (const struct ibv_send_wr *wr = chain; wr; wr = wr->next)
		session->sends_in_flight++;
	check_posted(session, endpoint_try_post(endpoint, chain));
	take_step(session);
}

static void post_receive(struct endpoint *endpoint, uint64_t id, struct ibv_sge *sges, int count)
{
	check_posted(session_of(endpoint), endpoint_try_post_receive(endpoint, id, sges, count));
}

/* A flush may be polled ahead of the timeout that caused it. */
static bool may_be_timeout(enum ibv_wc_status status)
{
	return status == IBV_WC_RETRY_EXC_ERR || status == IBV_WC_RESP_TIMEOUT_ERR ||
	       status == IBV_WC_WR_FLUSH_ERR;
}

/* Empties the CQ as far as its first successes, and returns those. */
static int poll_successes(struct session *session, struct ibv_wc *completions, int limit)
{
	int kept = 0;
	int count;

	while (!kept && (count = ibv_poll_cq(session->endpoint.cq, limit, completions))) {
		if (count < 0)
			errx(EXIT_FAILURE, "ibv_poll_cq returned %d", count);
		for (const struct ibv_wc *wc = completions; wc < completions + count; wc++) {
			session->sends_in_flight -= wc->wr_id >> QUEUE_SHIFT == SEND_QUEUE;
			if (wc->status == IBV_WC_SUCCESS) {
				completions[kept++] = *wc;
				continue;
			}
			session_check_failure(session, may_be_timeout(wc->status),
					      ibv_wc_status_str(wc->status), (int)wc->vendor_err);
			board->tallies[TALLY_FAILED_REQUESTS]++;
		}
	}
	return kept;
}

static bool has_nothing_to_wait_for(const struct session *session)
{
	return session->is_broken && !session->sends_in_flight;
}

/* It does not poll meanwhile, so a lost event is a hang. */
static void sleep_until_event(struct session *session)
{
	struct ibv_cq *cq;
	void *context;

	while (!session_rest(session, session->channel->fd, REST_NS))
		if (has_nothing_to_wait_for(session))
			return;
	if (ibv_get_cq_event(session->channel, &cq, &context))
		err(EXIT_FAILURE, "ibv_get_cq_event");
	ibv_ack_cq_events(cq, 1);
}

/* Returns 0 only when the session is broken. What succeeds until then must still be right. */
static int await_successes(struct session *session, struct ibv_wc *completions, int limit)
{
	bool is_armed = false;

	session_await(session, "a completion");
	for (uint64_t spin_until_ns = session->awaited_since_ns + SPIN_NS;;) {
		int count = poll_successes(session, completions, limit);

		if (count || has_nothing_to_wait_for(session))
			return count;
		if (session->style == WAIT_FOR_EVENTS) {
			if (is_armed)
				sleep_until_event(session);
			else
				must_succeed(ibv_req_notify_cq(session->endpoint.cq, 0), "arming");
			is_armed = !is_armed;
		} else if (session->style == WAIT_BY_NAPPING || clock_now_ns() > spin_until_ns) {
			uint64_t waited_ns = clock_now_ns() - session->awaited_since_ns;

			session_rest(session, -1, MAX_OF(waited_ns / 2, SHORTEST_NAP_NS));
			spin_until_ns = clock_now_ns() + SPIN_NS / 4;
		}
	}
}

static int wait_for_completions(struct endpoint *endpoint, struct ibv_wc *completions, int limit)
{
	struct session *session = session_of(endpoint);
	int count;

	take_step(session);
	count = await_successes(session, completions, limit);
	if (!count)
		longjmp(session->escape, ESCAPE_LEFT_ALONE);
	return count;
}

void session_drain(struct session *session)
{
	struct ibv_wc completion;

	session->is_broken = true;
	while (session->sends_in_flight)
		await_successes(session, &completion, 1);
}

const struct round_ops session_ops = { meet, post, post_receive, wait_for_completions };
