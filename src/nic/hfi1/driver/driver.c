/* Opening the device, and the table of what its driver does. */
#include "nic/hfi1/driver/driver.h"

#include <stdlib.h>
#include <unistd.h>

#include "util/abandon.h"
#include "util/entropy.h"

enum {
	KEY_TAG_BITS = 16
};

void *hfi1_allocate(size_t size, uint32_t *count, uint32_t limit, const char *what)
{
	void *object = *count < limit ? calloc(1, size) : NULL;

	if (object)
		++*count;
	else
		log_debug("no room for another %s: there are %u, and the limit is %u", what, *count,
			  limit);
	return object;
}

void hfi1_release(void *object, uint32_t *count)
{
	--*count;
	free(object);
}

static void begin_without_qps(struct hfi1_device *device)
{
	device->qps = (struct id_table){ 0 };
	ib_port_init(&device->port, &hfi1_port_ops, &device->base, HFI1_SLOTS);
	tid_context_init(&device->tid, HFI1_RECEIVE_CONTEXT, entropy_draw());
	device->group_count = 0;
	for (size_t i = 0; i < HFI1_GROUP_BUCKETS; i++) {
		list_init(&device->groups[i]);
		list_init(&device->groups_by_gid[i]);
	}
}

static int open_device(const struct nic_config *config, struct nic **nic)
{
	struct hfi1_device *device = calloc(1, sizeof(*device));

	if (!device)
		return -ENOMEM;
	device->profile = hfi1_profile_of(config);
	mr_table_init(&device->regions, HFI1_MAX_MR, KEY_TAG_BITS);
	begin_without_qps(device);
	*nic = &device->base;
	return 0;
}

static void forget_qps(struct nic *nic)
{
	struct hfi1_device *device = container_of(nic, struct hfi1_device, base);

	abandon(&device->qps, sizeof(device->qps));
	begin_without_qps(device);
}

static struct ib_port *port_of(struct nic *nic)
{
	return &container_of(nic, struct hfi1_device, base)->port;
}

static void close_device(struct nic *nic)
{
	struct hfi1_device *device = container_of(nic, struct hfi1_device, base);

	ib_port_close(&device->port);
	id_table_free(&device->qps);
	mr_table_free(&device->regions);
	free(device);
}

static int alloc_context(struct nic_context *context, struct udata *udata)
{
	(void)udata;
	/* Key 0 means that there is no ring. */
	context->mappings.next_key = (uint64_t)sysconf(_SC_PAGESIZE);
	return 0;
}

const struct nic_driver hfi1_driver = {
	.comp_vectors = 1,
	.open = open_device,
	.close = close_device,
	.forget_qps = forget_qps,
	.query_device = hfi1_query_device,
	.query_port = hfi1_query_port,
	.alloc_context = alloc_context,
	.alloc_pd = hfi1_alloc_pd,
	.free_pd = hfi1_free_pd,
	.reg_mr = hfi1_reg_mr,
	.dereg_mr = hfi1_dereg_mr,
	.create_ah = hfi1_create_ah,
	.destroy_ah = hfi1_destroy_ah,
	.create_cq = hfi1_create_cq,
	.resize_cq = hfi1_resize_cq,
	.destroy_cq = hfi1_destroy_cq,
	.create_srq = hfi1_create_srq,
	.modify_srq = hfi1_modify_srq,
	.query_srq = hfi1_query_srq,
	.destroy_srq = hfi1_destroy_srq,
	.create_qp = hfi1_create_qp,
	.modify_qp = hfi1_modify_qp,
	.sample_qp = hfi1_sample_qp,
	.query_qp = hfi1_query_qp,
	.destroy_qp = hfi1_destroy_qp,
	.attach_group = hfi1_attach_group,
	.detach_group = hfi1_detach_group,
	.post_send = hfi1_post_send,
	.post_recv = hfi1_post_recv,
	.post_srq_recv = hfi1_post_srq_recv,
	.poll_cq = hfi1_poll_cq,
	.arm_cq = hfi1_arm_cq,
	.ib_port = port_of,
	.sq_doorbell = hfi1_ring,
};
