/* Protection domains, and the memory regions and address handles in them. */
#include <errno.h>
#include <stdlib.h>

#include "nic/efa/driver/driver.h"
#include "util/log.h"
#include "util/verb_names.h"

static int alloc_pd(struct nic_context *context, struct udata *udata, struct nic_pd **created)
{
	struct efa_pd *pd;
	int err = udata_expect_nothing(udata);

	if (err)
		return err;
	pd = calloc(1, sizeof(*pd));
	if (!pd)
		return -ENOMEM;
	err = efa_allocate_id(efa_device_of(context), NIC_PDS, &efa_device_of(context)->pds, pd,
			      &pd->pdn);
	if (err) {
		free(pd);
		return err;
	}
	pd->base.context = context;
	udata_reply(udata, &(struct efa_pd_reply){ .pdn = (uint16_t)pd->pdn },
		    sizeof(struct efa_pd_reply));
	*created = &pd->base;
	return 0;
}

int efa_alloc_pd(struct nic_context *context, struct udata *udata, struct nic_pd **pd)
{
	return efa_count_creation(efa_device_of(context), EFA_COUNT_ALLOC_PD_ERR,
				  alloc_pd(context, udata, pd));
}

void efa_free_pd(struct nic_pd *base)
{
	struct efa_pd *pd = container_of(base, struct efa_pd, base);
	struct efa_device *device = efa_device_of(base->context);

	efa_free_id(device, NIC_PDS, &device->pds, pd->pdn);
	efa_count_command(device, 0);
	free(pd);
}

static int check_access(const struct efa_profile *profile, uint32_t access)
{
	enum {
		OPTIONAL = 0x3ff00000 /* such as relaxed ordering: a driver may ignore these */
	};
	uint32_t allowed = IBV_ACCESS_LOCAL_WRITE |
			   (profile->caps & EFA_CAP_RDMA_READ ? IBV_ACCESS_REMOTE_READ : 0) |
			   (profile->caps & EFA_CAP_RDMA_WRITE ? IBV_ACCESS_REMOTE_WRITE : 0);

	if (access & ~(allowed | OPTIONAL))
		return refuse(EOPNOTSUPP, "this EFA has no MR access %s",
			      access_names(access & ~allowed).text);
	return 0;
}

int efa_reg_mr(struct nic_pd *pd, const struct nic_mr_attr *attr, int pin_error,
	       struct udata *udata, struct nic_mr **mr)
{
	struct efa_device *device = efa_device_of(pd->context);
	int err = udata_expect_nothing(udata);

	if (!err)
		err = check_access(&device->profile, attr->access);
	if (!err)
		err = pin_error;
	if (!err && attr->length > nic_limit(device->base.config, NIC_MR_BYTES))
		err = refuse(EINVAL, "an MR of %llu bytes is over the limit of %llu",
			     (unsigned long long)attr->length,
			     (unsigned long long)nic_limit(device->base.config, NIC_MR_BYTES));
	if (!err)
		err = mr_table_add(&device->mrs, pd, attr, mr);
	if (!err)
		(*mr)->pin.on_moved = efa_sq_on_mr_moved;
	return efa_count_creation(device, EFA_COUNT_REG_MR_ERR, err);
}

void efa_dereg_mr(struct nic_mr *mr)
{
	struct efa_device *device = efa_device_of(mr->pd->context);

	efa_sq_forget_mr(device, mr);
	/* Read responses in flight may still point into the MR. */
	if (device->is_port_open && (mr->attr.access & IBV_ACCESS_REMOTE_READ))
		port_revoke(&device->port, mr->pin.bytes, mr->attr.length);
	mr_table_remove(&device->mrs, mr);
	efa_count_command(device, 0);
}

int efa_mr_method(struct nic_mr *mr, uint16_t method,
		  struct nic_method_attr outputs[NIC_METHOD_ATTR_LIMIT])
{
	int count = 0;

	(void)mr;
	if (method != EFA_METHOD_QUERY_MR)
		return -EPROTONOSUPPORT;
	/* Host memory has no interconnect id, so the validity mask and all the ids are 0. */
	for (unsigned id = EFA_QUERY_MR_IC_ID_VALIDITY; id <= EFA_QUERY_MR_RDMA_RECV_IC_ID; id++)
		outputs[count++] = (struct nic_method_attr){ .id = id, .size = sizeof(uint16_t) };
	return count;
}

/* Takes over the caller's reference to `host`. */
static int add_ah(struct efa_device *device, struct nic_pd *pd, struct efa_host *host,
		  struct efa_ah **added)
{
	struct efa_ah *ah = calloc(1, sizeof(*ah));
	int err = ah ? efa_allocate_id(device, NIC_AHS, &device->ahs, ah, &ah->ahn) : -ENOMEM;

	if (err) {
		free(ah);
		efa_host_put(host);
		return err;
	}
	ah->base.pd = pd;
	ah->host = host;
	list_append(&host->ahs, &ah->in_host);
	*added = ah;
	return 0;
}

static int create_ah(struct nic_pd *pd, const uint8_t gid[EFA_GID_SIZE], struct udata *udata,
		     struct nic_ah **created)
{
	struct efa_device *device = efa_device_of(pd->context);
	struct efa_host *host;
	struct efa_ah *ah;
	int err = udata_expect_nothing(udata);

	if (err)
		return err;
	if (gid[0] != 0xfe || gid[1] != 0x80)
		return refuse(EINVAL, "an EFA AH needs the peer's fe80:: GID, with is_global set");
	host = efa_host_get(device, gid);
	if (!host)
		return -ENOMEM;
	ah = efa_host_find_ah(host, pd);
	if (ah)
		efa_host_put(host);
	else
		err = add_ah(device, pd, host, &ah);
	if (err)
		return err;
	ah->users++;
	udata_reply(udata, &(struct efa_ah_reply){ .ahn = (uint16_t)ah->ahn },
		    sizeof(struct efa_ah_reply));
	*created = &ah->base;
	return 0;
}

int efa_create_ah(struct nic_pd *pd, const struct ib_uverbs_ah_attr *attr, struct udata *udata,
		  struct nic_ah **ah)
{
	return efa_count_creation(efa_device_of(pd->context), EFA_COUNT_CREATE_AH_ERR,
				  create_ah(pd, attr->grh.dgid, udata, ah));
}

void efa_destroy_ah(struct nic_ah *base)
{
	struct efa_ah *ah = container_of(base, struct efa_ah, base);
	struct efa_device *device = efa_device_of(base->pd->context);

	if (--ah->users)
		return;
	efa_sq_forget_ah(device, ah);
	efa_free_id(device, NIC_AHS, &device->ahs, ah->ahn);
	list_remove(&ah->in_host);
	efa_host_put(ah->host);
	efa_count_command(device, 0);
	free(ah);
}
