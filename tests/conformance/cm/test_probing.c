/*
 * While one thread of librdmacm probes for AF_IB, the others use the commands that came with it.
 * Here the probe seems to succeed, which holds librdmacm in that state.
 */
#include <dlfcn.h>
#include <unistd.h>

#include "conformance/cm/ids.h"

/* rdma_user_cm.h and rdma_cma.h cannot both be included. */
enum {
	COMMAND_BIND = 20,
	BIND_FAMILY_OFFSET = 16,
};

static unsigned ip_binds;

ssize_t write(int fd, const void *bytes, size_t size)
{
	if (size > BIND_FAMILY_OFFSET && *(const uint32_t *)bytes == COMMAND_BIND) {
		if (((const uint8_t *)bytes)[BIND_FAMILY_OFFSET] == AF_IB)
			return (ssize_t)size;
		ip_binds++;
	}
	return ((__typeof__(&write))dlsym(RTLD_NEXT, "write"))(fd, bytes, size);
}

TEST_CASE(a_connection_is_made_and_described)
{
	struct call call = call_establish(id_listening(HOST, PORT, 0), id_routed(HOST, PORT));
	const struct rdma_route *route = &call.client->route;

	assert_int_equal(ip_binds, 1);
	assert_address(&route->addr.dst_addr, HOST, PORT);
	assert_int_equal(route->num_paths, 1);
	assert_int_equal(route->path_rec->mtu, IBV_MTU_4096);
	assert_memory_equal(&route->path_rec->dgid, &call.server->route.addr.addr.ibaddr.sgid,
			    sizeof(union ibv_gid));
	assert_int_equal(id_send(call.client), IBV_WC_SUCCESS);
	assert_received(call.server);
}

TEST_CASE(a_group_is_joined)
{
	struct rdma_cm_id *id = id_open(channel_open(), RDMA_PS_UDP);

	assert_ok(rdma_bind_addr(id, address_of(HOST, 0)));
	assert_ok(rdma_join_multicast(id, address_of("239.1.2.3", 0), NULL));
	assert_event(id, RDMA_CM_EVENT_MULTICAST_JOIN, 0);
}
