/* Device memory and its MRs. No provider takes part in these, or can copy to or from the memory. */
#include <rdma/ib_user_ioctl_cmds.h>
#include <stdlib.h>

#include "verbs/core.h"

static int refuse_copy_to(struct ibv_dm *dm, uint64_t offset, const void *from, size_t length)
{
	(void)offset;
	(void)from;
	(void)length;
	return verb_status(lacks(dm->context, "memcpy_to_dm"));
}

static int refuse_copy_from(void *to, struct ibv_dm *dm, uint64_t offset, size_t length)
{
	(void)to;
	(void)offset;
	(void)length;
	return verb_status(lacks(dm->context, "memcpy_from_dm"));
}

struct ibv_dm *core_alloc_dm(struct ibv_context *context, struct ibv_alloc_dm_attr *attr)
{
	struct method_attr attrs[] = {
		{ UVERBS_ATTR_ALLOC_DM_HANDLE, 0, 0, NULL },
		{ UVERBS_ATTR_ALLOC_DM_LENGTH, sizeof(uint64_t), attr->length, NULL },
		{ UVERBS_ATTR_ALLOC_DM_ALIGNMENT, sizeof(uint32_t), attr->log_align_req, NULL },
	};
	struct ibv_dm *dm = malloc(sizeof(*dm));
	int error = dm ? verbsim_cmd_method(context, UVERBS_OBJECT_DM, UVERBS_METHOD_DM_ALLOC,
					    attrs, ARRAY_SIZE(attrs))
		       : -ENOMEM;

	if (error) {
		free(dm);
		return verb_object(error, NULL);
	}
	*dm = (struct ibv_dm){
		.context = context,
		.memcpy_to_dm = refuse_copy_to,
		.memcpy_from_dm = refuse_copy_from,
		.comp_mask = IBV_DM_MASK_HANDLE,
		.handle = (uint32_t)attrs[0].value,
	};
	return dm;
}

int core_free_dm(struct ibv_dm *dm)
{
	struct method_attr handle = { UVERBS_ATTR_FREE_DM_HANDLE, 0, dm->handle, NULL };
	int error = verbsim_cmd_method(dm->context, UVERBS_OBJECT_DM, UVERBS_METHOD_DM_FREE,
				       &handle, 1);

	if (!error)
		free(dm);
	return verb_status(error);
}

struct ibv_mr *core_reg_dm_mr(struct ibv_pd *pd, struct ibv_dm *dm, uint64_t offset, size_t length,
			      unsigned access)
{
	struct ibv_mr made = { .context = pd->context, .pd = pd, .length = length };
	struct method_attr attrs[] = {
		{ UVERBS_ATTR_REG_DM_MR_HANDLE, 0, 0, NULL },
		{ UVERBS_ATTR_REG_DM_MR_OFFSET, sizeof(offset), offset, NULL },
		{ UVERBS_ATTR_REG_DM_MR_LENGTH, sizeof(uint64_t), length, NULL },
		{ UVERBS_ATTR_REG_DM_MR_PD_HANDLE, 0, pd->handle, NULL },
		{ UVERBS_ATTR_REG_DM_MR_ACCESS_FLAGS, sizeof(access), access, NULL },
		{ UVERBS_ATTR_REG_DM_MR_DM_HANDLE, 0, dm->handle, NULL },
		{ UVERBS_ATTR_REG_DM_MR_RESP_LKEY, sizeof(made.lkey), 0, &made.lkey },
		{ UVERBS_ATTR_REG_DM_MR_RESP_RKEY, sizeof(made.rkey), 0, &made.rkey },
	};
	struct ibv_mr *mr = malloc(sizeof(*mr));
	int error = mr ? verbsim_cmd_method(pd->context, UVERBS_OBJECT_MR, UVERBS_METHOD_DM_MR_REG,
					    attrs, ARRAY_SIZE(attrs))
		       : -ENOMEM;

	if (error) {
		free(mr);
		return verb_object(error, NULL);
	}
	made.handle = (uint32_t)attrs[0].value;
	*mr = made;
	return mr;
}
