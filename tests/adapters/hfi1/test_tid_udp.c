/*
 * TID writes between two adapters on the UDP link, as a program sees them. An argument picks tests
 * by name. The adapters' sockets are this process's, so a test can find and disturb them.
 */
#include <arpa/inet.h>
#include <sys/resource.h>
#include <unistd.h>

#include "adapters/hfi1/negotiated.h"
#include "link/udp/endpoint.h"
#include "link/udp/native.h"
#include "transport/ib/wire.h"
#include "transport/tid/format.h"

enum {
	PAGE = 4096,
	ADAPTER_PORT = 24790,
	FD_LIMIT = 2048, /* verbsim keeps its own descriptors at high numbers */
	MANY = 72,       /* more QPs than can have a socket each */
};

static struct end_pair connected(void)
{
	return pair_negotiate(PAIR());
}

static uint16_t port_of(const union udp_sockaddr *address)
{
	return ntohs(address->any.sa_family == AF_INET ? address->v4.sin_port
						       : address->v6.sin6_port);
}

/* A socket for TID data is one that is connected to an adapter. Returns -1 if there is none. */
static int find_data_socket(union udp_sockaddr *peer)
{
	for (int fd = 0; fd < FD_LIMIT; fd++) {
		socklen_t size = sizeof(*peer);

		*peer = (union udp_sockaddr){ 0 };
		if (!getpeername(fd, &peer->any, &size) && peer->any.sa_family != AF_UNIX &&
		    port_of(peer) == ADAPTER_PORT)
			return fd;
	}
	return -1;
}

static bool has_data_socket(void)
{
	union udp_sockaddr peer;

	return find_data_socket(&peer) >= 0;
}

static union udp_sockaddr name_of(int fd)
{
	union udp_sockaddr name;
	socklen_t size = sizeof(name);

	memset(&name, 0, sizeof(name));
	(void)getsockname(fd, &name.any, &size);
	return name;
}

static int find_socket_named(const union udp_sockaddr *wanted)
{
	for (int fd = 0; fd < FD_LIMIT; fd++) {
		union udp_sockaddr name = name_of(fd);

		if (!memcmp(&name, wanted,
			    wanted->any.sa_family == AF_INET ? sizeof(name.v4) : sizeof(name.v6)))
			return fd;
	}
	fail_msg("the requester has no socket");
	return -1;
}

/* The target lies a page into the peer's memory, all the rest of which must stay zero. */
static void post_write(struct end_pair pair, uint32_t length, uint64_t seed)
{
	memset(pair.far->memory, 0, MEMORY_SIZE);
	pattern_fill(pair.near->memory, length, seed);
	POST(pair.near, IBV_WR_RDMA_WRITE, .id = seed, .length = length, .remote_offset = PAGE);
}

static void expect_write(struct end_pair pair, uint32_t length, uint64_t seed)
{
	expect_completion(pair.near->send_cq, seed, IBV_WC_SUCCESS);
	assert_zeroed(pair.far->memory, PAGE);
	assert_pattern(pair.far->memory + PAGE, length, seed);
	assert_zeroed(pair.far->memory + PAGE + length, MEMORY_SIZE - PAGE - length);
}

static void assert_writes(struct end_pair pair, uint32_t length, uint64_t seed)
{
	post_write(pair, length, seed);
	expect_write(pair, length, seed);
}

TEST_CASE(writes_fill_their_targets_and_nothing_else)
{
	static const uint32_t lengths[] = { MIB, MIB / 4, MIB / 4 + PAGE, MIB + 3 * PAGE, 2 * MIB };

	for (enum ibv_mtu mtu = IBV_MTU_4096; mtu <= IBV_MTU_4096 + 1; mtu++) {
		struct end_pair pair = UNCONNECTED_PAIR();

		pair.near->attr.path_mtu = pair.far->attr.path_mtu = mtu;
		/* 134 ms. Timeouts on a busy machine would close the TID socket. */
		pair.near->attr.timeout = 15;
		pair_connect(pair);
		pair_negotiate(pair);
		for (size_t i = 0; i < ARRAY_SIZE(lengths); i++)
			assert_writes(pair, lengths[i], i);
	}
}

TEST_CASE(the_last_byte_comes_last)
{
	struct end_pair pair = connected();
	const volatile uint8_t *last = pair.far->memory + PAGE + MIB - 1;

	for (uint64_t seed = 0; seed < 4; seed++) {
		post_write(pair, MIB, seed);
		wait_until(*last);
		assert_memory_equal(pair.far->memory + PAGE + MIB - PAGE,
				    pair.near->memory + MIB - PAGE, PAGE);
		assert_pattern(pair.far->memory + PAGE, MIB, seed);
		expect_write(pair, MIB, seed);
	}
}

/* A whole data packet for the QP, which fits a first grant in all but its generation. */
static void send_stale_packet(struct end_pair pair, int from, const union udp_sockaddr *to)
{
	struct {
		struct udp_native_header framing;
		uint32_t words[(IB_BTH_SIZE + KDETH_SIZE) / 4];
		uint8_t payload[PAGE];
	} datagram = {
		.framing = { .version = UDP_NATIVE_VERSION,
			     .header_length = sizeof(datagram.words),
			     .from_incarnation = 1,
			     .packet_length = htons(sizeof(datagram.words) + PAGE) },
		.words = { htonl((uint32_t)IB_OP_TID_WRITE_DATA << 24 | IB_DEFAULT_PKEY),
			   htonl(TID_KDETH_QP_PREFIX << 16 | 1),
			   htonl(tid_psn(TID_IDLE_GENERATION, 0)),
			   htole32(KDETH_VERSION_1 | field_prep(KDETH_SLOTS, 1)),
			   htole32(TID_J_KEY), [11] = htonl(pair.far->own.qpn) },
	};

	memset(datagram.payload, 0xee, PAGE);
	assert_int_equal(sendto(from, &datagram, sizeof(datagram), 0, &to->any, sizeof(*to)),
			 sizeof(datagram));
}

TEST_CASE(stale_and_foreign_datagrams_change_nothing)
{
	struct end_pair pair = connected();
	union udp_sockaddr requester;
	union udp_sockaddr tid_socket;
	int own;
	int foreign;

	assert_writes(pair, MIB, 0);
	tid_socket = name_of(find_data_socket(&requester));
	own = find_socket_named(&requester);
	foreign = socket(tid_socket.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	for (uint64_t seed = 1; seed < 8; seed++) {
		post_write(pair, 2 * MIB, seed);
		for (unsigned i = 0; i < 8; i++) {
			send_stale_packet(pair, own, &tid_socket);
			send_stale_packet(pair, foreign, &tid_socket);
			assert_int_equal(
				sendto(own, "junk", 4, 0, &tid_socket.any, sizeof(tid_socket)), 4);
		}
		expect_write(pair, 2 * MIB, seed);
	}
	close(foreign);
}

TEST_CASE(nothing_lands_after_deregistration_or_reset)
{
	for (unsigned resets = 0; resets <= 1; resets++) {
		struct end_pair pair = connected();
		const volatile uint8_t *first = pair.far->memory;
		enum ibv_wc_status status = IBV_WC_SUCCESS;

		pattern_fill(pair.near->memory, MEMORY_SIZE, 1);
		for (unsigned i = 0; i < DEPTH / 2; i++)
			POST(pair.near, IBV_WR_RDMA_WRITE, .length = MEMORY_SIZE);
		wait_until(*first);
		assert_int_equal(resets ? qp_move(pair.far->qp, IBV_QPS_RESET)
					: ibv_dereg_mr(pair.far->mr),
				 0);
		memset(pair.far->memory, 0, MEMORY_SIZE);
		POST(pair.near, IBV_WR_RDMA_WRITE, .length = MEMORY_SIZE);
		while (status == IBV_WC_SUCCESS)
			status = cq_next(pair.near->send_cq).status;
		assert_int_equal(status, resets ? IBV_WC_RETRY_EXC_ERR : IBV_WC_REM_ACCESS_ERR);
		assert_zeroed(pair.far->memory, MEMORY_SIZE);
		assert_false(has_data_socket());
	}
}

TEST_CASE(a_data_socket_that_hears_nothing_is_given_up)
{
	struct end_pair pair = connected();
	union udp_sockaddr peer;
	union udp_sockaddr itself;
	int fd;

	assert_writes(pair, MIB, 0);
	fd = find_data_socket(&peer);
	itself = name_of(fd);
	/* It now refuses the requester's datagrams, as a firewall would. */
	assert_int_equal(connect(fd, &itself.any, sizeof(itself)), 0);
	assert_writes(pair, MIB, 1);
	assert_writes(pair, MIB, 2);
}

static void restore_limit(void *limit)
{
	assert_int_equal(setrlimit(RLIMIT_NOFILE, limit), 0);
}

TEST_CASE(without_descriptors_data_takes_the_ordinary_socket)
{
	static struct rlimit usual;
	struct end_pair pair = connected();

	assert_int_equal(getrlimit(RLIMIT_NOFILE, &usual), 0);
	suite_defer(restore_limit, &usual);
	restore_limit(&(struct rlimit){ 3, usual.rlim_max });
	assert_writes(pair, MIB, 1);
	restore_limit(&usual);
	assert_false(has_data_socket());
	assert_writes(pair, MIB, 2);
	assert_true(has_data_socket());
}

TEST_CASE(more_qps_than_sockets_all_get_through)
{
	struct end_pair pairs[MANY] = { connected() };

	for (unsigned i = 1; i < MANY; i++) {
		pairs[i] = (struct end_pair){ END(.beside = pairs[0].near),
					      END(.beside = pairs[0].far) };
		pair_connect(pairs[i]);
		pair_negotiate(pairs[i]);
	}
	for (unsigned i = 0; i < MANY + 2; i++)
		assert_writes(pairs[i % MANY], MIB / 4, i);
}
