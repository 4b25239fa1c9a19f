#include "hosts.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	TEXT_SIZE = 64
};

bool is_over_udp(void)
{
	const char *link = getenv("TEST_LINK");

	return link && strcmp(link, "udp") == 0;
}

union ibv_gid gid_of(const char *ip)
{
	union ibv_gid gid = { .raw = { [10] = 0xff, 0xff } };

	assert_true(inet_pton(AF_INET, ip, &gid.raw[12]) || inet_pton(AF_INET6, ip, gid.raw));
	return gid;
}

struct end *end_at(enum host host, uint8_t gid_index)
{
	return END(.adapter = host, .gid_index = gid_index);
}

/* Returns 0 or the errno of read(). The text has no newline. */
static int read_port_file(struct ibv_context *context, const char *folder, unsigned index,
			  char text[TEXT_SIZE])
{
	char path[256];
	ssize_t length;
	int err;
	int fd;

	(void)snprintf(path, sizeof(path), "/sys/class/infiniband/%s/ports/1/%s/%u",
		       ibv_get_device_name(context->device), folder, index);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	length = fd < 0 ? -1 : read(fd, text, TEXT_SIZE);
	err = length < 0 ? errno : 0;
	text[length > 0 ? length - 1 : 0] = '\0';
	if (fd >= 0)
		close(fd);
	return err;
}

static void assert_value(struct ibv_context *context, unsigned index, union ibv_gid expected)
{
	char text[TEXT_SIZE];
	union ibv_gid gid;

	assert_int_equal(ibv_query_gid(context, 1, (int)index, &gid), 0);
	assert_memory_equal(&gid, &expected, sizeof(gid));
	assert_int_equal(read_port_file(context, "gids", index, text), 0);
	assert_int_equal(strlen(text), 39);
	gid = gid_of(text);
	assert_memory_equal(&gid, &expected, sizeof(gid));
}

void assert_gid(struct ibv_context *context, unsigned index, const char *ip, enum ibv_gid_type type,
		const char *netdev)
{
	const union ibv_gid expected = gid_of(ip);
	struct ibv_gid_entry entry;
	char text[TEXT_SIZE];

	assert_value(context, index, expected);
	assert_int_equal(ibv_query_gid_ex(context, 1, index, &entry, 0), 0);
	assert_memory_equal(&entry.gid, &expected, sizeof(expected));
	assert_int_equal(entry.gid_type, type);
	assert_int_equal(entry.ndev_ifindex, if_nametoindex(netdev));
	assert_int_equal(read_port_file(context, "gid_attrs/types", index, text), 0);
	assert_string_equal(text, type == IBV_GID_TYPE_ROCE_V2 ? "RoCE v2" : "IB/RoCE v1");
	assert_int_equal(read_port_file(context, "gid_attrs/ndevs", index, text), 0);
	assert_string_equal(text, netdev);
}

void assert_gid_unused(struct ibv_context *context, unsigned index)
{
	struct ibv_gid_entry entry;
	char text[TEXT_SIZE];

	assert_value(context, index, gid_of("::"));
	assert_int_equal(ibv_query_gid_ex(context, 1, index, &entry, 0), ENODATA);
	assert_int_equal(read_port_file(context, "gid_attrs/types", index, text), EINVAL);
	assert_int_equal(read_port_file(context, "gid_attrs/ndevs", index, text), EINVAL);
}

int try_path(struct end *end, struct address peer)
{
	int err;

	end_aim(end, peer);
	end_advance(end, IBV_QPS_INIT);
	err = end_step(end, IBV_QPS_RTR);
	if (adapter_has(HAS_UD))
		assert_int_equal(ibv_create_ah(end->pd, &end->attr.ah_attr) ? 0 : errno, err);
	return err;
}

void assert_ends_talk(struct end *one, struct end *other)
{
	one->attr.path_mtu = other->attr.path_mtu =
		MIN_OF(one->attr.path_mtu, other->attr.path_mtu);
	end_join(one, other);
	assert_message_arrives(one, other, 10000);
	assert_message_arrives(other, one, 10000);
}

/* Over UDP a silent peer is given several seconds, so the test does not wait for the failure. */
void assert_nothing_arrives(const struct end *from, const struct end *to, uint32_t length)
{
	RECEIVE(to, .length = length);
	POST(from, IBV_WR_SEND, .id = 1, .length = length);
	if (!is_over_udp())
		expect_completion(from->send_cq, 1, IBV_WC_RETRY_EXC_ERR);
	assert_cq_stays_empty(to->recv_cq);
}
