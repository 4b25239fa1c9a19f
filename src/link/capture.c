#include "link/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "link/port.h"
#include "rundir/state.h"
#include "util/log.h"
#include "util/memcheck.h"
#include "util/private_fd.h"

enum {
	/* Waiting loses no packet to a slow disk, but the program must not wait for ever. */
	SEND_TIMEOUT_S = 5
};

struct capture {
	int socket;
	bool has_ended;
	struct port_ops ops; /* the device's, but for receive() */
	uint8_t gathered[CAPTURE_PAYLOAD_LIMIT];
};

static int open_socket(const struct fabric_config *fabric, bool is_recorder)
{
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | (is_recorder ? SOCK_NONBLOCK : 0), 0);
	int err;

	if (fd < 0)
		return -errno;
	err = (is_recorder ? state_bind : state_connect)(fabric, fd, "runs/%s/capture",
							 fabric->run_name);
	if (err)
		close(fd);
	return err ? err : fd;
}

int capture_listen(const struct fabric_config *fabric)
{
	return open_socket(fabric, true);
}

/* A recorder that has gone has said why, or the run is over. */
static void report_end(int error)
{
	if (error == EAGAIN)
		log_warn("the --pcap file has taken nothing for %d s; it will lack the rest of "
			 "process "
			 "%d's packets",
			 SEND_TIMEOUT_S, getpid());
	else if (error != ECONNREFUSED && error != ENOTCONN && error != EPIPE && error != ENOENT)
		log_warn("the --pcap file will lack packets of process %d: %s", getpid(),
			 strerror(error));
}

static void submit(const struct link *link, const struct packet *packet,
		   struct capture_record record)
{
	struct capture *capture = link->port->capture;
	struct iovec parts[2 + PACKET_PART_LIMIT] = {
		{ &record, sizeof(record) },
		{ (void *)packet->header, packet->header_length },
	};
	const struct msghdr message = { .msg_iov = parts, .msg_iovlen = 2 + packet->payload_parts };
	int saved_errno = errno;
	long result;

	if (capture->has_ended || packet->payload_length > CAPTURE_PAYLOAD_LIMIT)
		return;
	record.own = link->port->address;
	record.peer = link->peer_address;
	record.header_length = packet->header_length;
	for (unsigned i = 0; i < packet->payload_parts; i++)
		parts[2 + i] = packet->payload[i];
	memcheck_look_away();
	/* Not sendmsg(), which is a cancellation point. */
	do
		result = syscall(SYS_sendmsg, capture->socket, &message, MSG_NOSIGNAL);
	while (result < 0 && errno == EINTR);
	memcheck_look_back();
	if (result < 0) {
		capture->has_ended = true;
		report_end(errno);
	}
	errno = saved_errno;
}

bool capture_transmit(struct link *link, const struct packet *packet, link_transmit_fn *transmit)
{
	/* The time is from before the peer can have answered. */
	const struct capture_record record = { .time_ns = clock_now_ns(),
					       .drop = packet->flags & PACKET_CORRUPT
							       ? COUNTER_FAULT_CORRUPTED
							       : CAPTURE_NOT_DROPPED };

	if (!transmit(link, packet))
		return false;
	submit(link, packet, record);
	return true;
}

void capture_dropped(struct link *link, const struct packet *packet, enum common_counter reason)
{
	if (link->is_captured)
		submit(link, packet,
		       (struct capture_record){ .time_ns = clock_now_ns(),
						.drop = (uint8_t)reason });
}

/* The payload in one piece, or a NULL base if it cannot be had. */
static struct iovec gather(struct link *link, const struct rx_packet *rx_packet)
{
	const struct iovec copy = { link->port->capture->gathered, rx_packet->payload_length };
	uint64_t *copied_bytes = &link->path.counters->value[COUNTER_RX_COPIED_BYTES];
	uint64_t before = *copied_bytes;
	bool is_placed;

	if (rx_packet->payload)
		return (struct iovec){ (void *)rx_packet->payload, rx_packet->payload_length };
	is_placed = copy.iov_len <= CAPTURE_PAYLOAD_LIMIT &&
		    (!copy.iov_len || link->path.ops->place(&link->path, rx_packet, &copy, 1));
	*copied_bytes = before;
	return is_placed ? copy : (struct iovec){ 0 };
}

/* Passes the packet to the device, whose counters then tell whether it was dropped, and why. */
static uint8_t deliver(struct link *link, const struct rx_packet *rx_packet)
{
	const uint64_t *counts = link->path.counters->value;
	uint64_t before[COUNTER_MODEL_FIRST];

	memcpy(before, counts, sizeof(before));
	faults_receive(link, rx_packet);
	if (counts[COUNTER_RX_DROPS] == before[COUNTER_RX_DROPS])
		return CAPTURE_NOT_DROPPED;
	for (unsigned reason = COUNTER_DROP_MALFORMED; reason < COUNTER_MODEL_FIRST; reason++)
		if (counts[reason] != before[reason])
			return (uint8_t)reason;
	return COUNTER_RX_DROPS;
}

static void receive(struct link *link, const struct rx_packet *rx_packet)
{
	const struct iovec payload = gather(link, rx_packet);
	const struct packet packet = {
		.header = rx_packet->header,
		.header_length = rx_packet->header_length,
		.payload = &payload,
		.payload_length = rx_packet->payload_length,
		.payload_parts = 1,
	};
	struct capture_record record = {
		.time_ns = clock_now_ns(),
		.direction = link->peer_capture_id ? CAPTURE_RECEIVED : CAPTURE_RECEIVED_BY_UDP,
	};
	bool sender_has_captured =
		link->peer_capture_id && *link->peer_capture_id == link->port->fabric->capture_id;

	record.drop = deliver(link, rx_packet);
	if (payload.iov_base && (!sender_has_captured || record.drop != CAPTURE_NOT_DROPPED))
		submit(link, &packet, record);
}

void capture_attach(struct link *link)
{
	link->is_captured = true;
	link->ops = &link->port->capture->ops;
}

void capture_open(struct port *port)
{
	const struct timeval send_timeout = { .tv_sec = SEND_TIMEOUT_S };
	struct capture *capture;
	int fd;

	port->capture = NULL;
	if (!port->fabric->capture_id)
		return;
	capture = calloc(1, sizeof(*capture));
	fd = capture ? open_socket(port->fabric, false) : -ENOMEM;
	if (fd < 0) {
		report_end(-fd);
		free(capture);
		return;
	}
	(void)setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &send_timeout, sizeof(send_timeout));
	capture->socket = private_fd_adopt(fd);
	capture->ops = *port->ops;
	capture->ops.receive = receive;
	port->capture = capture;
}

void capture_close(struct port *port)
{
	if (!port->capture)
		return;
	private_fd_close(port->capture->socket);
	free(port->capture);
	port->capture = NULL;
}
