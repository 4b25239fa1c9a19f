/* Protection domains and their numbers, which go on from those of the host's other processes. */
#include <errno.h>

#include "nic/core/resource.h"
#include "nic/mana/driver/driver.h"
#include "util/log.h"

/* A number that was not asked to be short is not, so that a program cannot count on it. */
enum {
	LONG_PDNS = (1 << 24) - MANA_SHORT_PDNS
};

struct mana_pd {
	struct nic_pd base;
	uint32_t pdn;
};

static int take_short_pdn(struct mana_device *device, uint32_t *pdn)
{
	uint32_t serial = numbering_count_pd(device->base.numbering);

	for (uint32_t tries = 0; tries < MANA_SHORT_PDNS; tries++) {
		*pdn = (serial + tries) % MANA_SHORT_PDNS;
		if (*pdn && !(device->short_pdns[*pdn / 64] >> *pdn % 64 & 1)) {
			device->short_pdns[*pdn / 64] |= UINT64_C(1) << *pdn % 64;
			return 0;
		}
	}
	return refuse(ENOMEM, "every PD number of 16 bits is in use");
}

static int read_request(const struct udata *udata, struct mana_pd_request *request)
{
	int err = udata_read(udata, request, sizeof(*request),
			     udata->request_size ? sizeof(*request) : 0);

	if (!err && (request->comp_mask & ~MANA_PD_SHORT_PDN))
		return refuse(EOPNOTSUPP, "a PD's comp_mask is %#x, but only bit 0 is known",
			      request->comp_mask);
	return err;
}

int mana_alloc_pd(struct nic_context *context, struct udata *udata, struct nic_pd **created)
{
	struct mana_pd_request request;
	struct mana_pd *pd;
	int err = read_request(udata, &request);

	if (err)
		return err;
	pd = nic_allocate(context->nic, NIC_PDS, sizeof(*pd));
	if (!pd)
		return -ENOMEM;
	if (request.comp_mask & MANA_PD_SHORT_PDN)
		err = take_short_pdn(mana_device_of(context->nic), &pd->pdn);
	else
		pd->pdn = MANA_SHORT_PDNS + numbering_count_pd(context->nic->numbering) % LONG_PDNS;
	if (err) {
		nic_release(context->nic, NIC_PDS, pd);
		return err;
	}
	pd->base.context = context;
	udata_reply(udata, &(struct mana_pd_reply){ .pdn = pd->pdn }, sizeof(struct mana_pd_reply));
	*created = &pd->base;
	return 0;
}

void mana_free_pd(struct nic_pd *base)
{
	struct mana_pd *pd = container_of(base, struct mana_pd, base);
	struct mana_device *device = mana_device_of(base->context->nic);

	if (pd->pdn < MANA_SHORT_PDNS)
		device->short_pdns[pd->pdn / 64] &= ~(UINT64_C(1) << pd->pdn % 64);
	nic_release(&device->base, NIC_PDS, pd);
}
