/* Making completion counters, and choosing where their counts lie. */
#include "nic/efa/provider/context.h"

static int choose_place(const struct efadv_memory_location *location, bool is_given,
			struct count_place *place)
{
	if (location->type > EFADV_MEMORY_LOCATION_DMABUF)
		return refuse(EOPNOTSUPP, "a count's kind of memory, %u, is unknown",
			      location->type);
	if (is_given)
		*place = (struct count_place){
			.is_given = true,
			.is_dma_buf = location->type == EFADV_MEMORY_LOCATION_DMABUF,
			.fd = location->dmabuf.fd,
			.offset = location->dmabuf.offset,
			.pointer = location->ptr,
		};
	return 0;
}

static int create(struct ibv_context *context, const struct ibv_comp_cntr_init_attr *given,
		  const struct efadv_comp_cntr_init_attr *options, struct ibv_comp_cntr **cntr)
{
	struct count_place places[COMP_CNTR_ENTRIES] = { 0 };
	struct comp_cntr_init_attr attr;
	int error;

	memcpy(&attr, given, sizeof(attr));
	if (attr.type != COMP_CNTR_TYPE_WRS)
		return refuse(EOPNOTSUPP, "EFA counts only requests; use IBV_COMP_CNTR_TYPE_WRS");
	if (attr.comp_mask || attr.flags || options->comp_mask)
		return refuse(EOPNOTSUPP,
			      "a completion counter takes no comp_mask and no core flags");
	error = efa_check_offered("efadv_comp_cntr_init_attr.flags", options->flags,
				  EFADV_COMP_CNTR_INIT_WITH_COMP_EXTERNAL_MEM |
					  EFADV_COMP_CNTR_INIT_WITH_ERR_EXTERNAL_MEM);
	if (!error)
		error = choose_place(&options->comp_cntr_ext_mem,
				     options->flags & EFADV_COMP_CNTR_INIT_WITH_COMP_EXTERNAL_MEM,
				     &places[COMP_CNTR_COMPLETIONS]);
	if (!error)
		error = choose_place(&options->err_cntr_ext_mem,
				     options->flags & EFADV_COMP_CNTR_INIT_WITH_ERR_EXTERNAL_MEM,
				     &places[COMP_CNTR_ERRORS]);
	return error ? error : verbsim_cmd_create_comp_cntr(context, places, cntr);
}

int efa_create_comp_cntr(struct ibv_context *context, const struct ibv_comp_cntr_init_attr *attr,
			 struct ibv_comp_cntr **cntr)
{
	static const struct efadv_comp_cntr_init_attr no_options;

	return create(context, attr, &no_options, cntr);
}

EXPORTED struct ibv_comp_cntr *efadv_create_comp_cntr(struct ibv_context *context,
						      struct ibv_comp_cntr_init_attr *attr,
						      struct efadv_comp_cntr_init_attr *efa_attr,
						      uint32_t inlen)
{
	struct efadv_comp_cntr_init_attr options;
	struct ibv_comp_cntr *cntr = NULL;
	int error = CHECK_DIRECT_VERB(context, efa_attr, err_cntr_ext_mem, inlen);

	if (!error)
		error = efa_import_attr(&options, sizeof(options), efa_attr, inlen);
	if (!error)
		error = create(context, attr, &options, &cntr);
	return verb_object(error, cntr);
}
