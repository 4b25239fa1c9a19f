/* Protection domains, and the memory regions and address handles in them. */
#include "nic/hfi1/driver/driver.h"

/* A key is a region's number, a generation that is never 0, and a byte of zeroes. */
#define KEY_NUMBER UINT32_C(0xffff0000)
#define KEY_GENERATION UINT32_C(0x0000ff00)

enum {
	KEY_GENERATIONS = 255,
	PERMISSIVE_LID = 0xffff,
};

int hfi1_alloc_pd(struct nic_context *context, struct udata *udata, struct nic_pd **created)
{
	struct hfi1_device *device = hfi1_device_of(context);
	struct hfi1_pd *pd = hfi1_allocate(sizeof(*pd), &device->pd_count, HFI1_MAX_PD, "PD");

	(void)udata;
	if (!pd)
		return -ENOMEM;
	pd->base.context = context;
	ib_domain_init(&pd->domain, &device->regions, &pd->base);
	*created = &pd->base;
	return 0;
}

void hfi1_free_pd(struct nic_pd *pd)
{
	hfi1_release(container_of(pd, struct hfi1_pd, base),
		     &hfi1_device_of(pd->context)->pd_count);
}

int hfi1_reg_mr(struct nic_pd *pd, const struct nic_mr_attr *attr, int pin_error,
		struct udata *udata, struct nic_mr **mr)
{
	struct mr_table *regions = &hfi1_device_of(pd->context)->regions;
	int err = pin_error ? pin_error : mr_table_add(regions, pd, attr, mr);

	(void)udata;
	if (err)
		return err;
	(*mr)->lkey =
		((*mr)->lkey & KEY_NUMBER) |
		field_prep(KEY_GENERATION, 1 + (regions->registrations - 1) % KEY_GENERATIONS);
	(*mr)->rkey = (*mr)->lkey;
	return 0;
}

void hfi1_dereg_mr(struct nic_mr *mr)
{
	struct hfi1_device *device = hfi1_device_of(mr->pd->context);

	ib_port_release_region(&device->port, mr);
	mr_table_remove(&device->regions, mr);
}

int hfi1_check_path(uint8_t service_level, uint8_t static_rate)
{
	if (static_rate != IBV_RATE_MAX &&
	    (static_rate < IBV_RATE_2_5_GBPS || static_rate > IBV_RATE_600_GBPS))
		return refuse(EINVAL, "static_rate %u is no enum ibv_rate", static_rate);
	if (service_level >= HFI1_SERVICE_LEVELS)
		return refuse(EINVAL, "the SL is %u, but must be under %d", service_level,
			      HFI1_SERVICE_LEVELS);
	return 0;
}

static struct ud_av av_for(const struct nic_config *config, const struct ib_uverbs_ah_attr *attr)
{
	const union ibv_gid source = hfi1_gid(config, attr->grh.sgid_index);
	struct ibv_global_route route = {
		.flow_label = attr->grh.flow_label,
		.hop_limit = attr->grh.hop_limit,
		.traffic_class = attr->grh.traffic_class,
	};

	memcpy(route.dgid.raw, attr->grh.dgid, sizeof(route.dgid));
	return ud_av_for(attr->dlid, attr->sl, attr->is_global ? &route : NULL, &source);
}

int hfi1_create_ah(struct nic_pd *pd, const struct ib_uverbs_ah_attr *attr, struct udata *udata,
		   struct nic_ah **created)
{
	struct hfi1_device *device = hfi1_device_of(pd->context);
	struct hfi1_ah *ah;

	(void)udata;
	if (hfi1_check_path(attr->sl, attr->static_rate))
		return -EINVAL;
	if (attr->dlid >= UD_FIRST_MULTICAST_LID && attr->dlid != PERMISSIVE_LID &&
	    !attr->is_global)
		return refuse(EINVAL,
			      "an AH for multicast LID %#x needs is_global and the group's GID",
			      attr->dlid);
	ah = hfi1_allocate(sizeof(*ah), &device->ah_count, HFI1_MAX_AH, "AH");
	if (!ah)
		return -ENOMEM;
	*ah = (struct hfi1_ah){
		.base.pd = pd,
		.users = 1,
		.dest_lid = attr->dlid,
		.av = av_for(device->base.config, attr),
	};
	*created = &ah->base;
	return 0;
}

void hfi1_destroy_ah(struct nic_ah *ah)
{
	hfi1_device_of(ah->pd->context)->ah_count--;
	hfi1_ah_put(container_of(ah, struct hfi1_ah, base));
}
