/* Memory regions, memory windows and device memory. */
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "nic/core/resource.h"
#include "nic/mana/driver/driver.h"
#include "util/log.h"
#include "util/system_call.h"
#include "util/verb_names.h"

enum {
	MR_ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
		    IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_MW_BIND | IBV_ACCESS_ZERO_BASED,
};

/* An MR's key has 24 bits, so a window's never finds one. Its low byte is the program's. */
#define WINDOW_KEY UINT32_C(0x80000000)
#define WINDOW_KEY_NUMBER UINT32_C(0x7fffff00)

static int check_access(uint32_t access, int error)
{
	if (access & ~(MR_ACCESS | IBV_ACCESS_OPTIONAL_RANGE))
		return refuse(error, "MANA has no MR access %s",
			      access_names(access & ~MR_ACCESS).text);
	return 0;
}

static int add_mr(struct nic_pd *pd, struct nic_mr_attr attr, struct nic_mr **mr)
{
	if (attr.access & IBV_ACCESS_ZERO_BASED)
		attr.iova = 0;
	return mr_table_add(&mana_device_of(pd->context->nic)->mrs, pd, &attr, mr);
}

int mana_reg_mr(struct nic_pd *pd, const struct nic_mr_attr *attr, int pin_error,
		struct udata *udata, struct nic_mr **mr)
{
	int err = udata_expect_nothing(udata);

	if (!err)
		err = check_access(attr->access, EINVAL);
	if (!err)
		err = pin_error;
	return err ? err : add_mr(pd, *attr, mr);
}

int mana_reg_dm_mr(struct nic_pd *pd, const struct nic_mr_attr *attr, struct nic_mr **mr)
{
	int err = check_access(attr->access, EOPNOTSUPP);

	if (!err && !attr->length)
		err = refuse(EINVAL, "an MR of device memory cannot be empty");
	return err ? err : add_mr(pd, *attr, mr);
}

void mana_dereg_mr(struct nic_mr *mr)
{
	struct mana_device *device = mana_device_of(mr->pd->context->nic);

	ib_port_release_mr(&device->port, mr);
	mr_table_remove(&device->mrs, mr);
}

/* Nothing can bind a window, so it is only a key. The firmware makes it as it makes an MR. */
int mana_alloc_mw(struct nic_pd *pd, enum ibv_mw_type type, struct nic_mw **mw)
{
	struct nic *nic = pd->context->nic;

	*mw = nic_allocate(nic, NIC_MRS, sizeof(**mw));
	if (!*mw)
		return -ENOMEM;
	**mw = (struct nic_mw){
		.pd = pd,
		.rkey = WINDOW_KEY |
			field_prep(WINDOW_KEY_NUMBER, numbering_count_registration(nic->numbering)),
		.type = type,
	};
	return 0;
}

void mana_dealloc_mw(struct nic_mw *mw)
{
	nic_release(mw->pd->context->nic, NIC_MRS, mw);
}

/* The system call is made directly, since the program's memory hooks must not see this mapping. */
int mana_alloc_dm(struct nic_context *context, uint64_t length, struct nic_dm **created)
{
	struct nic_dm *dm;
	long start;
	int err = length ? nic_take(context->nic, NIC_DM_BYTES, length)
			 : refuse(EINVAL, "device memory cannot be empty");

	if (err)
		return err;
	dm = malloc(sizeof(*dm));
	start = dm ? system_call(SYS_mmap, 0, (long)length, PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
		   : -ENOMEM;
	if (system_call_failed(start)) {
		free(dm);
		nic_give_back(context->nic, NIC_DM_BYTES, length);
		return -ENOMEM;
	}
	*dm = (struct nic_dm){ context, pointer_from(start), length };
	*created = dm;
	return 0;
}

void mana_free_dm(struct nic_dm *dm)
{
	system_call(SYS_munmap, (long)dm->bytes, (long)dm->length);
	nic_give_back(dm->context->nic, NIC_DM_BYTES, dm->length);
	free(dm);
}
