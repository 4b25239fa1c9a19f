/* Opening and closing a device. */
#include <stdlib.h>

#include "nic/ib/driver.h"
#include "util/abandon.h"

static void begin_without_qps(struct ib_device *device)
{
	device->qps = (struct id_table){ 0 };
	ib_port_init(&device->port, &ib_device_port_ops, &device->base, device->traits->slot_count);
	device->port.parse_vendor = device->traits->parse_vendor;
	device->mcast_count = 0;
	for (size_t i = 0; i < IB_MCAST_BUCKETS; i++) {
		list_init(&device->mcasts[i]);
		list_init(&device->mcasts_by_gid[i]);
	}
}

void ib_device_init(struct ib_device *device, const struct ib_traits *traits)
{
	device->traits = traits;
	mr_table_init(&device->mrs, (uint32_t)round_up_pow2(device->limits.max_mr),
		      traits->key_tag_bits);
	begin_without_qps(device);
}

void ib_forget_qps(struct nic *nic)
{
	struct ib_device *device = container_of(nic, struct ib_device, base);

	abandon(&device->qps, sizeof(device->qps));
	begin_without_qps(device);
}

struct ib_port *ib_port_of(struct nic *nic)
{
	return &container_of(nic, struct ib_device, base)->port;
}

void ib_device_close(struct nic *nic)
{
	struct ib_device *device = container_of(nic, struct ib_device, base);

	ib_port_close(&device->port);
	id_table_free(&device->qps);
	id_table_free(&device->windows);
	mr_table_free(&device->mrs);
	free(device);
}
