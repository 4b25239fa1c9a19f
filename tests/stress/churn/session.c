/* A session from start to end. */
#include "session.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "pair/must.h"
#include "util/bits.h"

#define LONGEST_PAUSE_NS (4 * NS_PER_MS)

enum {
	SMALLEST_AREA_BITS = 18,
	AREA_SIZES = 7, /* up to 16 MiB, for requests of 4 */
	ROUND_COUNT_BITS = 7,
	REQUEST_COUNT_BITS = 9,
	STEP_COUNT_BITS = 8,
	/* A request's share of an area has room for it twice, with guards and alignment. */
	SHARES_PER_REQUEST = 4,
	SMALLEST_SHARE = 2048,
	SALT_BITS = 24,
	POISON = 0xdb,
};

static _Thread_local const struct session *current;

void session_describe(void)
{
	const struct session *session = current;

	if (!session)
		return;
	fprintf(stderr,
		"process %d of run %u, host %u, QP %#x, with run %u, host %u, QP %#x: round %u, "
		"wait style %d, ending %d, %u sends in flight%s%s%s%s; last waited for %s\n",
		getpid(), session->note.run, session->note.host, session->note.address.qp_num,
		session->peer.run, session->peer.host, session->peer.address.qp_num, session->round,
		session->style, session->ending, session->sends_in_flight,
		session->cm_id ? ", by rdma_cm" : "", session->seat->is_leaving ? ", leaving" : "",
		session->has_peer_left ? ", the peer has left" : "",
		session->has_peer_died ? " and died" : "", session->awaited);
}

/* From 1 to 2^(bits - 1), and as often small as large. */
static unsigned draw_count(struct random *random, unsigned bits)
{
	return 1 + (unsigned)random_below(random, UINT64_C(1) << random_below(random, bits));
}

/* Mostly small, since a large one costs more in page faults than in traffic. */
static size_t draw_area_bytes(struct random *random)
{
	uint64_t sizes = 1 + random_below(random, AREA_SIZES);

	return (size_t)1 << (SMALLEST_AREA_BITS + random_below(random, sizes));
}

static void add_request(struct plan *plan, uint32_t share)
{
	uint32_t pages = share / PLAN_PAGE_BYTES;
	bool reads = random_chance(plan->random, 0.5) && plan_has_room(plan, IBV_WR_RDMA_READ);

	if (pages >= 2 * ENDPOINT_SGE_LIMIT && random_chance(plan->random, 0.3))
		plan_add_pages(plan, reads ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
			       1 + (uint32_t)random_below(plan->random, pages));
	else
		plan_add_random(plan, 32 - (unsigned)__builtin_clz(share));
}

static void draw_plan(struct session *session, struct plan *plan)
{
	uint32_t room = plan_area_bytes(&session->endpoint) / SHARES_PER_REQUEST;
	unsigned wanted = draw_count(&session->shared, REQUEST_COUNT_BITS);
	unsigned count = MIN_OF(wanted, room / SMALLEST_SHARE);

	plan_begin(plan, &session->endpoint, &session->shared);
	/* An end with no requests is a passive target, asleep. */
	if (random_chance(&session->shared, 0.8))
		while (plan->request_count < count)
			add_request(plan, room / count);
	plan_end(plan);
}

static void run_round(struct session *session)
{
	bool leads = session->pair.leads;
	struct round round = {
		.ops = &session_ops,
		.number = session->round,
		.endpoint = &session->endpoint,
		.arena = &session->arena,
		.outgoing = &session->plans[leads],
		.incoming = &session->plans[!leads],
		.timing = random_chance(&session->shared, 0.2) ? RECEIVES_LATE : RECEIVES_FIRST,
	};

	for (size_t i = 0; i < ARRAY_SIZE(session->plans); i++)
		draw_plan(session, &session->plans[i]);
	round_run(&round);
	board->tallies[TALLY_REQUESTS] += round.incoming->request_count;
	for (unsigned i = 0; i < round.incoming->request_count; i++)
		board->tallies[TALLY_BYTES] += round.incoming->requests[i].local.length;
}

static void run_rounds(struct session *session)
{
	unsigned rounds = draw_count(&session->shared, ROUND_COUNT_BITS);
	unsigned run = session->member->run;

	for (session->round = 1; session->round <= rounds; session->round++) {
		session->round_began_ns = clock_now_ns();
		session->style = (enum wait_style)random_below(&session->own, WAIT_STYLE_COUNT);
		if (random_chance(&session->shared, 0.15))
			ping_pong_run(session);
		else
			run_round(session);
		board->runs[run].progressed_at_ns = clock_now_ns();
		if (run < SURVIVOR_COUNT)
			board->survivors[run].rounds++;
		/* Long enough, at times, for the adapter's thread to take over or fall asleep. */
		if (random_chance(&session->own, 0.3))
			nap(random_below(&session->own, LONGEST_PAUSE_NS));
	}
}

static void connect_ends(struct session *session)
{
	struct endpoint *endpoint = &session->endpoint;

	session_meet(session);
	session->shared.state = session->note.seed ^ session->peer.seed;
	*endpoint = (struct endpoint){
		.kind = session->member->kind,
		.pair = &session->pair,
		.context = session->member->context,
		.depth = PLAN_REQUEST_LIMIT,
		/* As on hardware, nothing else keeps out what was meant for a QP number's last
		   user. */
		.salt = (uint32_t)random_below(&session->shared, 1 << SALT_BITS),
		.memory_bytes = 2 * draw_area_bytes(&session->shared),
	};
	session->channel = must_exist(ibv_create_comp_channel(endpoint->context), "a CQ's channel");
	endpoint_create_objects(endpoint, session->channel);
	arena_init(&session->arena, endpoint);
	session->note.address = endpoint_address_of(endpoint);
	session_meet(session);
	endpoint->peer = session->peer.address;
	if (session->note.may_use_cm && session->peer.may_use_cm &&
	    random_chance(&session->shared, 0.3))
		cm_connect(session);
	else
		endpoint->kind->connect(endpoint);
	session_meet(session);
	board->tallies[TALLY_SESSIONS] += session->pair.leads;
}

static void destroy_qp(struct endpoint *endpoint)
{
	must_succeed(ibv_destroy_qp(endpoint->qp), "ibv_destroy_qp");
	endpoint->qp = NULL;
}

/* After each of these the memory is the program's again: the adapter may neither read nor write. */
static void take_memory_back(struct session *session)
{
	struct endpoint *endpoint = &session->endpoint;

	if (session->ending == END_BY_DEREGISTERING) {
		must_succeed(ibv_dereg_mr(endpoint->mr), "ibv_dereg_mr");
		endpoint->mr = NULL;
	} else if (session->ending == END_BY_ERROR_STATE) {
		endpoint_enter(endpoint, IBV_QPS_ERR, &(struct ibv_qp_attr){ 0 }, 0);
		session_drain(session);
	} else {
		destroy_qp(endpoint);
	}
	memset(endpoint->memory, POISON, endpoint->memory_bytes);
}

static void leave_abruptly(struct session *session)
{
	struct endpoint *endpoint = &session->endpoint;

	session->seat->is_leaving = true;
	board->tallies[TALLY_TEARDOWNS]++;
	if (session->ending == END_BY_EXIT)
		exit(EXIT_SUCCESS);
	take_memory_back(session);
	nap(random_below(&session->own, LONGEST_PAUSE_NS));
	if (endpoint->qp)
		destroy_qp(endpoint);

	session->seat->is_tidying_up = true;
	shutdown(session->socket, SHUT_WR);
	session_await(session, "the peer to give up");
	while (!session->has_peer_left)
		session_rest(session, -1, NEVER_NS);
	if (endpoint->memory[0] != POISON ||
	    memcmp(endpoint->memory, endpoint->memory + 1, endpoint->memory_bytes - 1) != 0)
		errx(EXIT_FAILURE, "the adapter wrote to memory that it had given back");
}

static void converse(struct session *session)
{
	switch (setjmp(session->escape)) {
	case 0:
		connect_ends(session);
		run_rounds(session);
		if (session->cm_id)
			cm_disconnect(session);
		break;
	case ESCAPE_TO_LEAVE:
		leave_abruptly(session);
		break;
	default:
		session_drain(session);
		if (session->is_cm_established)
			cm_expect_news_of_death(session);
	}
}

static void watch_peer(struct session *session)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (getsockopt(session->socket, SOL_SOCKET, SO_PEERCRED, &peer, &size))
		err(EXIT_FAILURE, "SO_PEERCRED");
	session->peer_pid = peer.pid;
	session->peer_process = watch_process(peer.pid);
	session->peer_starved_ns = starvation_ns(peer.pid);
}

static void begin(struct session *session, uint64_t seed)
{
	const struct member *member = session->member;

	session->own.state = seed;
	session->note = (struct note){
		.seed = random_next(&session->own),
		.seat = board->seats_taken++ % BOARD_RING,
		.run = member->run,
		.host = member->host,
		.may_use_cm = member->may_use_cm,
	};
	session->round_began_ns = clock_now_ns();
	session->seat = &board->seats[session->note.seat];
	session->seat->is_leaving = false;
	session->seat->is_tidying_up = false;
	session->seat->seen_at_ns = session->round_began_ns;
	watch_peer(session);
	session->steps_to_ending = draw_count(&session->own, STEP_COUNT_BITS);
	if (random_chance(&session->own, member->is_mortal ? 0.5 : 0.15))
		session->ending = (enum ending)random_below(
			&session->own, member->is_mortal ? ENDING_COUNT : END_BY_EXIT);
}

static void end(struct session *session)
{
	session->seat->is_tidying_up = true;
	cm_close(session);
	if (session->channel) {
		endpoint_destroy_objects(&session->endpoint);
		must_succeed(ibv_destroy_comp_channel(session->channel), "destroying a channel");
		arena_free(&session->arena);
	}
	shutdown(session->socket, SHUT_WR);
	close(session->socket);
	if (session->peer_process >= 0)
		close(session->peer_process);
	/* A pending kill timer must not fire during the next session. */
	if (session->ending == END_BY_KILL && session->seat->is_leaving)
		pause();
}

void session_run(const struct member *member, int socket, bool leads, uint64_t seed)
{
	struct session *session = must_exist(calloc(1, sizeof(*session)), "calloc");

	session->member = member;
	session->socket = socket;
	session->pair.leads = leads;
	begin(session, seed);
	current = session;
	converse(session);
	end(session);
	current = NULL;
	free(session);
}
