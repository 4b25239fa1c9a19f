#include "link/udp/socket.h"

#include <errno.h>
#include <limits.h>
#include <netinet/udp.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "util/bits.h"
#include "util/log.h"
#include "util/memcheck.h"
#include "util/private_fd.h"
#include "util/system_call.h"

enum {
	/* The kernel grants no more than net.core.rmem_max and wmem_max. */
	WANTED_BUFFER = 4 * 1024 * 1024,
	/* The limits of one aggregate that every kernel with UDP GSO accepts. */
	GSO_DATAGRAM_LIMIT = 64,
	GSO_BYTE_LIMIT = UINT16_MAX - IPV6_HEADER_SIZE - UDP_HEADER_SIZE,
	AGGREGATES_PER_CALL = 64,
};

static int set_option(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value)) ? -errno : 0;
}

/* On a socket that is not connected, this also makes IPv4's id 0, which RoCE's ICRC covers. */
static int forbid_fragments(const struct udp_socket *sock)
{
	if (ip_is_v4(&sock->endpoint.host))
		return set_option(sock->fd, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO);
	return set_option(sock->fd, IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_DO);
}

static int wanted_buffer(void)
{
	const char *text = getenv("VERBSIM_UDP_BUFFER");
	long bytes = text ? strtol(text, NULL, 10) : 0;

	return bytes > 0 && bytes <= INT_MAX / 2 ? (int)bytes : WANTED_BUFFER;
}

/* Sets optional socket options. The socket works even if they all fail. */
static void tune(struct udp_socket *sock)
{
	const char *batching = getenv("VERBSIM_UDP_BATCHING");
	int granted = 0;
	socklen_t size = sizeof(granted);

	set_option(sock->fd, SOL_SOCKET, SO_SNDBUF, wanted_buffer());
	set_option(sock->fd, SOL_SOCKET, SO_RCVBUF, wanted_buffer());
	getsockopt(sock->fd, SOL_SOCKET, SO_RCVBUF, &granted, &size);
	/* The kernel charges a datagram about twice its size. */
	sock->capacity = (uint32_t)granted / 2;
	/* RoCE's senders leave the checksum out. */
	if (!ip_is_v4(&sock->endpoint.host))
		set_option(sock->fd, IPPROTO_UDP, UDP_NO_CHECK6_RX, 1);
	if (batching && strcmp(batching, "0") == 0)
		return;
	sock->has_mmsg = true;
	sock->has_gso = !set_option(sock->fd, IPPROTO_UDP, UDP_SEGMENT, 0);
	set_option(sock->fd, IPPROTO_UDP, UDP_GRO, 1);
}

int udp_socket_create(const struct in6_addr *host)
{
	return udp_kernel_socket(host, SOCK_NONBLOCK);
}

int udp_socket_bind(struct udp_socket *sock, int fd, const struct udp_endpoint *endpoint,
		    enum udp_sharing sharing)
{
	union udp_sockaddr address;
	socklen_t size = udp_to_sockaddr(endpoint, &address);
	int err;

	*sock = (struct udp_socket){ .fd = fd, .endpoint = *endpoint };
	if (fd < 0)
		return fd;
	tune(sock);
	err = forbid_fragments(sock);
	if (!err && sharing == UDP_SHARED)
		err = set_option(sock->fd, SOL_SOCKET, SO_REUSEPORT, 1);
	if (!err &&
	    (bind(sock->fd, &address.any, size) || getsockname(sock->fd, &address.any, &size)))
		err = -errno;
	if (err)
		private_fd_close(sock->fd);
	else
		sock->endpoint = udp_from_sockaddr(&address);
	return err;
}

int udp_socket_connect(struct udp_socket *sock, const struct udp_endpoint *sender)
{
	union udp_sockaddr address;
	socklen_t size = udp_to_sockaddr(sender, &address);

	return connect(sock->fd, &address.any, size) ? -errno : 0;
}

struct direction {
	long for_many;
	long for_one;
	int flags;
};

/* Makes raw system calls, as libc's are cancellation points. Returns a message count or -errno. */
static int transfer(struct udp_socket *sock, struct direction calls, struct mmsghdr *messages,
		    unsigned count)
{
	int saved_errno = errno;
	long result = -1;

	memcheck_disable_errors();
	if (likely(sock->has_mmsg) && count > 1) {
		result = syscall(calls.for_many, sock->fd, messages, count, calls.flags, NULL);
		sock->has_mmsg = result >= 0 || errno != ENOSYS;
	}
	if (unlikely(!sock->has_mmsg) || count == 1) {
		result = syscall(calls.for_one, sock->fd, &messages->msg_hdr, calls.flags);
		messages->msg_len = (unsigned)result;
		result = result < 0 ? -1 : 1;
	}
	memcheck_enable_errors();
	if (result < 0)
		result = -errno;
	errno = saved_errno;
	return (int)result;
}

/* The part of a batch that is sent in one system call. */
struct tx_call {
	struct udp_endpoints endpoints;
	union udp_sockaddr address;
	socklen_t address_size;
	unsigned aggregate_count;
	unsigned datagram_counts[AGGREGATES_PER_CALL];
	struct mmsghdr messages[AGGREGATES_PER_CALL];
	union udp_control controls[AGGREGATES_PER_CALL];
};

/* Counts the datagrams that can go as one aggregate: all of one length, but for a shorter last. */
static unsigned count_aggregate(const struct udp_batch *batch, unsigned first)
{
	const struct udp_datagram *aggregate = &batch->datagrams[first];
	unsigned limit = MIN_OF(batch->datagram_count - first, GSO_DATAGRAM_LIMIT);
	uint32_t bytes = aggregate->length;
	unsigned count = 1;

	while (count < limit && aggregate[count - 1].length == aggregate->length &&
	       aggregate[count].length <= aggregate->length &&
	       bytes + aggregate[count].length <= GSO_BYTE_LIMIT)
		bytes += aggregate[count++].length;
	return count;
}

static void ask_for_segments(struct msghdr *message, union udp_control *control, uint16_t stride)
{
	struct cmsghdr *option;

	*control = (union udp_control){ 0 };
	message->msg_control = control;
	message->msg_controllen = CMSG_SPACE(sizeof(stride));
	option = CMSG_FIRSTHDR(message);
	option->cmsg_level = IPPROTO_UDP;
	option->cmsg_type = UDP_SEGMENT;
	option->cmsg_len = CMSG_LEN(sizeof(stride));
	memcpy(CMSG_DATA(option), &stride, sizeof(stride));
}

static void seal(const struct udp_framing *framing, const struct udp_endpoints *endpoints,
		 const struct udp_batch *batch, const struct udp_datagram *datagram)
{
	const struct iovec *parts = &batch->parts[datagram->first_part];
	const struct iovec *last = &parts[datagram->part_count - 1];

	framing->seal(endpoints, parts, datagram->part_count, datagram->length);
	if (unlikely(datagram->is_corrupt))
		((uint8_t *)last->iov_base)[last->iov_len - 1] ^= UINT8_MAX;
}

static void add_aggregate(struct tx_call *tx, const struct udp_framing *framing,
			  struct udp_batch *batch, const struct udp_datagram *aggregate,
			  unsigned count)
{
	unsigned index = tx->aggregate_count++;
	struct msghdr *message = &tx->messages[index].msg_hdr;

	*message = (struct msghdr){
		.msg_name = &tx->address,
		.msg_namelen = tx->address_size,
		.msg_iov = &batch->parts[aggregate->first_part],
	};
	for (unsigned i = 0; i < count; i++) {
		/* The kernel numbers the IP ids of each aggregate's datagrams from 0. */
		tx->endpoints.ip_id = (uint16_t)i;
		if (framing->seal)
			seal(framing, &tx->endpoints, batch, &aggregate[i]);
		message->msg_iovlen += aggregate[i].part_count;
	}
	if (count > 1)
		ask_for_segments(message, &tx->controls[index], (uint16_t)aggregate->length);
	tx->datagram_counts[index] = count;
}

/* Returns how many datagrams went, from `first` on, or -errno. */
static int send_some(struct udp_socket *sock, struct tx_call *tx, const struct udp_framing *framing,
		     struct udp_batch *batch, unsigned first, bool uses_gso)
{
	static const struct direction sending = { SYS_sendmmsg, SYS_sendmsg, 0 };
	unsigned limit = sock->has_mmsg ? AGGREGATES_PER_CALL : 1;
	unsigned sent = 0;
	int aggregates;

	tx->aggregate_count = 0;
	while (first < batch->datagram_count && tx->aggregate_count < limit) {
		unsigned count = uses_gso ? count_aggregate(batch, first) : 1;

		add_aggregate(tx, framing, batch, &batch->datagrams[first], count);
		first += count;
	}
	aggregates = transfer(sock, sending, tx->messages, tx->aggregate_count);
	for (int i = 0; i < aggregates; i++)
		sent += tx->datagram_counts[i];
	return aggregates < 0 ? aggregates : (int)sent;
}

int udp_socket_send(struct udp_socket *sock, const struct udp_endpoint *to,
		    const struct udp_framing *framing, struct udp_batch *batch)
{
	struct tx_call tx;
	unsigned next = 0;

	tx.endpoints.from = sock->endpoint;
	tx.endpoints.to = *to;
	tx.address_size = udp_to_sockaddr(to, &tx.address);
	while (next < batch->datagram_count) {
		int sent = send_some(sock, &tx, framing, batch, next, sock->has_gso);

		/* Retry without GSO: either the device lacks it, or this gives a clearer error. */
		if (unlikely(sent == -EIO || sent == -EINVAL) && sock->has_gso) {
			sent = send_some(sock, &tx, framing, batch, next, false);
			sock->has_gso = sent < 0;
			if (!sock->has_gso)
				log_debug("the network refuses UDP GSO: datagrams go singly");
		}
		if (unlikely(sent < 0))
			return sent == -EAGAIN && next ? 0 : sent;
		next += (unsigned)sent;
	}
	return 0;
}

static void ready_buffer(struct udp_inbox *inbox, unsigned index)
{
	inbox->messages[index].msg_hdr = (struct msghdr){
		.msg_name = &inbox->senders[index],
		.msg_namelen = sizeof(inbox->senders[index]),
		.msg_iov = &inbox->parts[index],
		.msg_iovlen = 1,
		.msg_control = &inbox->controls[index],
		.msg_controllen = sizeof(inbox->controls[index]),
	};
}

void udp_inbox_init(struct udp_inbox *inbox)
{
	for (unsigned i = 0; i < UDP_INBOX_BUFFERS; i++) {
		inbox->parts[i] = (struct iovec){ inbox->buffers[i], sizeof(inbox->buffers[i]) };
		ready_buffer(inbox, i);
	}
}

static size_t stride_of(const struct mmsghdr *message)
{
	const struct cmsghdr *option = CMSG_FIRSTHDR(&message->msg_hdr);
	int stride = 0;

	if (option && option->cmsg_level == IPPROTO_UDP && option->cmsg_type == UDP_GRO)
		memcpy(&stride, CMSG_DATA(option), sizeof(stride));
	return stride > 0 ? (size_t)stride : message->msg_len;
}

static struct udp_aggregate aggregate_in(const struct udp_inbox *inbox, unsigned index)
{
	return (struct udp_aggregate){
		.from = udp_from_sockaddr(&inbox->senders[index]),
		.bytes = inbox->buffers[index],
		.length = inbox->messages[index].msg_len,
		.stride = stride_of(&inbox->messages[index]),
	};
}

unsigned udp_socket_receive(struct udp_socket *sock, struct udp_inbox *inbox, unsigned limit,
			    struct udp_aggregate *aggregates)
{
	static const struct direction receiving = { SYS_recvmmsg, SYS_recvmsg, 0 };
	int result = transfer(sock, receiving, inbox->messages, limit);
	unsigned count = (unsigned)MAX_OF(result, 0);

	for (unsigned i = 0; i < count; i++) {
		aggregates[i] = aggregate_in(inbox, i);
		ready_buffer(inbox, i);
	}
	for (unsigned i = count;
	     i < limit && inbox->messages[i].msg_hdr.msg_iov != &inbox->parts[i]; i++)
		ready_buffer(inbox, i);
	return count;
}

static bool set_peek_offset(const struct udp_socket *sock, int offset)
{
	return !system_call(SYS_setsockopt, sock->fd, SOL_SOCKET, SO_PEEK_OFF, (long)&offset,
			    sizeof(offset));
}

bool udp_socket_peek_at(struct udp_socket *sock, size_t offset, void *bytes, size_t length)
{
	sock->has_peek_offset = true;
	return set_peek_offset(sock, (int)offset) &&
	       system_call(SYS_recvfrom, sock->fd, (long)bytes, (long)length, MSG_PEEK) ==
		       (long)length;
}

bool udp_socket_peek(struct udp_socket *sock, struct udp_inbox *inbox, size_t length,
		     struct udp_aggregate *aggregate)
{
	static const struct direction peeking = { SYS_recvmmsg, SYS_recvmsg, MSG_PEEK | MSG_TRUNC };
	struct iovec start = { inbox->buffers[0], length };
	bool is_there;

	if (sock->has_peek_offset)
		sock->has_peek_offset = !set_peek_offset(sock, -1);
	inbox->messages[0].msg_hdr.msg_iov = &start;
	is_there = transfer(sock, peeking, inbox->messages, 1) > 0;
	if (is_there)
		*aggregate = aggregate_in(inbox, 0);
	ready_buffer(inbox, 0);
	return is_there;
}
