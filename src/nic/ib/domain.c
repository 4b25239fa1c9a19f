/* Protection domains, and the memory regions and address handles in them. */
#include "nic/ib/driver.h"
#include "nic/ib/window.h"

int ib_alloc_pd(struct nic_context *context, struct udata *udata, struct nic_pd **created)
{
	struct ib_device *device = ib_device_of(context);
	struct nic_pd *pd = nic_allocate(&device->base, NIC_PDS, sizeof(*pd));

	(void)udata;
	if (!pd)
		return -ENOMEM;
	pd->context = context;
	*created = pd;
	return 0;
}

void ib_free_pd(struct nic_pd *pd)
{
	nic_release(pd->context->nic, NIC_PDS, pd);
}

void ib_dereg_mr(struct nic_mr *mr)
{
	struct ib_device *device = ib_device_of(mr->pd->context);

	ib_port_release_mr(&device->port, mr);
	ib_unbind_windows(device, mr);
	mr_table_remove(&device->mrs, mr);
}

int ib_create_ah(struct nic_pd *pd, const struct ib_uverbs_ah_attr *attr, struct udata *udata,
		 struct nic_ah **created)
{
	struct ib_device *device = ib_device_of(pd->context);
	struct ib_uverbs_qp_dest dest = {
		.flow_label = attr->grh.flow_label,
		.dlid = attr->dlid,
		.sgid_index = attr->grh.sgid_index,
		.hop_limit = attr->grh.hop_limit,
		.traffic_class = attr->grh.traffic_class,
		.sl = attr->sl,
		.static_rate = attr->static_rate,
		.is_global = attr->is_global,
	};
	struct ib_destination destination;
	struct ib_ah *ah;
	int err;

	(void)udata;
	memcpy(dest.dgid, attr->grh.dgid, sizeof(dest.dgid));
	err = device->traits->resolve(device, &dest, true, &destination);
	if (err)
		return err;
	ah = nic_allocate(&device->base, NIC_AHS, sizeof(*ah));
	if (!ah)
		return -ENOMEM;
	*ah = (struct ib_ah){ .base.pd = pd, .users = 1, .destination = destination };
	*created = &ah->base;
	return 0;
}

void ib_destroy_ah(struct nic_ah *ah)
{
	nic_give_back(ah->pd->context->nic, NIC_AHS, 1);
	ib_ah_put(container_of(ah, struct ib_ah, base));
}
