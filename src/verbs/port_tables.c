/* A port's GID and P_Key tables. As in rdma-core, only the P_Keys come from sysfs. */
#include <endian.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <stdlib.h>

#include "verbs/core.h"

/* -ENODATA for an empty entry, -EINVAL beyond the table. */
static int read_gid_entry(struct ibv_context *context, uint32_t port, uint32_t index,
			  struct ibv_gid_entry *entry)
{
	struct method_attr attrs[] = {
		{ .id = UVERBS_ATTR_QUERY_GID_ENTRY_PORT, .size = sizeof(uint64_t), .value = port },
		{ .id = UVERBS_ATTR_QUERY_GID_ENTRY_GID_INDEX,
		  .size = sizeof(uint64_t),
		  .value = index },
		{ .id = UVERBS_ATTR_QUERY_GID_ENTRY_RESP_ENTRY,
		  .size = sizeof(*entry),
		  .output = entry },
	};

	static_assert(sizeof(*entry) == sizeof(struct ib_uverbs_gid_entry),
		      "the two are laid out alike");
	*entry = (struct ibv_gid_entry){ .gid_index = index, .port_num = port };
	return verbsim_cmd_method(context, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_GID_ENTRY,
				  attrs, ARRAY_SIZE(attrs));
}

int find_gid(struct ibv_context *context, uint8_t port, const union ibv_gid *gid, bool roce_v2)
{
	for (int index = 0;; index++) {
		struct ibv_gid_entry entry;
		int error = read_gid_entry(context, port, index, &entry);

		if (error == -EINVAL)
			return -ENOENT;
		if (error && error != -ENODATA)
			return error;
		if (!error && memcmp(entry.gid.raw, gid->raw, sizeof(gid->raw)) == 0 &&
		    (entry.gid_type == IBV_GID_TYPE_ROCE_V2) == roce_v2)
			return index;
	}
}

EXPORTED int ibv_query_gid(struct ibv_context *context, uint8_t port_num, int index,
			   union ibv_gid *gid)
{
	struct ibv_gid_entry entry;
	int error = read_gid_entry(context, port_num, index, &entry);

	if (error == -EINVAL)
		log_refusal(EINVAL, "%s has no GID %d on port %u", context->device->name, index,
			    port_num);
	if (error != -ENODATA && verb_status(error))
		return -1;
	*gid = entry.gid;
	return 0;
}

EXPORTED int ibv_query_gid_type(struct ibv_context *context, uint8_t port, unsigned index,
				unsigned *is_roce_v2)
{
	struct ibv_gid_entry entry;
	int error = read_gid_entry(context, port, index, &entry);

	if (error != -ENODATA && verb_status(error))
		return -1;
	*is_roce_v2 = entry.gid_type == IBV_GID_TYPE_ROCE_V2;
	return 0;
}

static int check_gid_query(uint32_t flags, size_t entry_size)
{
	if (flags || entry_size < sizeof(struct ibv_gid_entry))
		return refuse(EINVAL,
			      "a GID query takes flags 0 and entries of %zu bytes, not %#x and %zu",
			      sizeof(struct ibv_gid_entry), flags, entry_size);
	return 0;
}

EXPORTED int _ibv_query_gid_ex(struct ibv_context *context, uint32_t port_num, uint32_t gid_index,
			       struct ibv_gid_entry *entry, uint32_t flags, size_t entry_size)
{
	int error = check_gid_query(flags, entry_size);

	if (error)
		return verb_status(error);
	memset(entry, 0, entry_size);
	return verb_status(read_gid_entry(context, port_num, gid_index, entry));
}

EXPORTED ssize_t _ibv_query_gid_table(struct ibv_context *context, struct ibv_gid_entry *entries,
				      size_t max_entries, uint32_t flags, size_t entry_size)
{
	uint64_t count = 0;
	struct method_attr attrs[] = {
		{ UVERBS_ATTR_QUERY_GID_TABLE_ENTRY_SIZE, sizeof(uint64_t), entry_size, NULL },
		{ UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES,
		  MIN_OF(max_entries, UINT16_MAX / MAX_OF(entry_size, 1)) * entry_size, 0,
		  entries },
		{ UVERBS_ATTR_QUERY_GID_TABLE_RESP_NUM_ENTRIES, sizeof(count), 0, &count },
	};
	int error = check_gid_query(flags, entry_size);

	if (!error)
		error = verbsim_cmd_method(context, UVERBS_OBJECT_DEVICE,
					   UVERBS_METHOD_QUERY_GID_TABLE, attrs, ARRAY_SIZE(attrs));
	return error ? error : (ssize_t)count;
}

EXPORTED int ibv_query_pkey(struct ibv_context *context, uint8_t port_num, int index, __be16 *pkey)
{
	char text[sizeof("0xffff")];

	if (ibv_read_ibdev_sysfs_file(text, sizeof(text), context->device, "ports/%u/pkeys/%d",
				      port_num, index) <= 0)
		return -1;
	*pkey = htobe16(strtoul(text, NULL, 16));
	return 0;
}

EXPORTED int ibv_get_pkey_index(struct ibv_context *context, uint8_t port_num, __be16 pkey)
{
	__be16 candidate;

	for (int index = 0; ibv_query_pkey(context, port_num, index, &candidate) == 0; index++)
		if (candidate == pkey)
			return index;
	return -1;
}
