/*
 * libfabric's efa provider writes and reads the adapter's rings itself, and calls no verb that
 * could run the device. libverbsim-libfabric.so adds the doorbell calls to its posts and polls, as
 * libverbsim-hooks.so does for rdma-core. It follows each object from the exported fi_fabric(), and
 * changes no result. What it misses, the engine's thread still sees, only later.
 */
#include <string.h>

#include "hooks/libfabric/tables.h"
#include "hooks/stock.h"
#include "verbs/doorbell_calls.h"

static long post(enum fi_table_index index, unsigned place, struct fid *endpoint, FI_PARAMETERS)
{
	long result = table_stock(endpoint, index, place)(endpoint, FI_ARGUMENTS);

	if (likely(result != -FI_EAGAIN))
		verbsim_exposed_doorbells();
	else
		verbsim_drive_exposed();
	return result;
}

/* Receives are hooked too, since matching a message that has arrived can send a packet. */
/* clang-format off */
#define FOR_EACH_POST(apply, index) \
	apply(index, 0) apply(index, 1) apply(index, 2) apply(index, 3) apply(index, 4) \
	apply(index, 5) apply(index, 6) apply(index, 7) apply(index, 8)
/* clang-format on */
#define POST_NAME(index, place) post_##index##_##place,
#define DEFINE_POST(index, place)                                                                  \
	static long post_##index##_##place(struct fid *endpoint, FI_PARAMETERS)                    \
	{                                                                                          \
		return post(index, place, endpoint, FI_ARGUMENTS);                                 \
	}

FOR_EACH_POST(DEFINE_POST, FI_OPS_MSG)
FOR_EACH_POST(DEFINE_POST, FI_OPS_RMA)
FOR_EACH_POST(DEFINE_POST, FI_OPS_TAGGED)

static table_hooks msg_hooks = { FOR_EACH_POST(POST_NAME, FI_OPS_MSG) };
static table_hooks rma_hooks = { FOR_EACH_POST(POST_NAME, FI_OPS_RMA) };
static table_hooks tagged_hooks = { FOR_EACH_POST(POST_NAME, FI_OPS_TAGGED) };

/* A read also runs the provider's protocols, which may post. */
static long read_cq(unsigned place, struct fid *cq, FI_PARAMETERS)
{
	fi_function *stock = table_stock(cq, FI_OPS, place);
	long result = stock(cq, FI_ARGUMENTS);

	if (result == -FI_EAGAIN || result == 0) {
		if (!verbsim_drive_exposed())
			return result;
		result = stock(cq, FI_ARGUMENTS);
	}
	verbsim_exposed_doorbells();
	return result;
}

static long cq_read(struct fid *cq, FI_PARAMETERS)
{
	return read_cq(FI_CQ_READ, cq, FI_ARGUMENTS);
}

static long cq_readfrom(struct fid *cq, FI_PARAMETERS)
{
	return read_cq(FI_CQ_READFROM, cq, FI_ARGUMENTS);
}

static long cntr_read(struct fid *counter, FI_PARAMETERS)
{
	long value;

	verbsim_drive_exposed();
	value = table_stock(counter, FI_OPS, FI_CNTR_READ)(counter, FI_ARGUMENTS);
	verbsim_exposed_doorbells();
	return value;
}

static void hook_cq(struct fid *cq)
{
	static table_hooks hooks = { [FI_CQ_READ] = cq_read, [FI_CQ_READFROM] = cq_readfrom };

	table_hook(cq, FI_OPS, hooks);
}

static void hook_counter(struct fid *counter)
{
	static table_hooks hooks = { [FI_CNTR_READ] = cntr_read };

	table_hook(counter, FI_OPS, hooks);
}

static void hook_endpoint(struct fid *endpoint)
{
	table_hook(endpoint, FI_OPS_MSG, msg_hooks);
	table_hook(endpoint, FI_OPS_RMA, rma_hooks);
	table_hook(endpoint, FI_OPS_TAGGED, tagged_hooks);
}

/* Each function that makes an object returns an int, and the object through its third parameter. */
#define DEFINE_OPEN(name, place, hook)                                                             \
	static long name(struct fid *parent, FI_PARAMETERS)                                        \
	{                                                                                          \
		int err = (int)table_stock(parent, FI_OPS, place)(parent, FI_ARGUMENTS);           \
                                                                                                   \
		if (!err)                                                                          \
			hook(*(struct fid **)pointer_from(b));                                     \
		return err;                                                                        \
	}

DEFINE_OPEN(open_cq, FI_DOMAIN_CQ_OPEN, hook_cq)
DEFINE_OPEN(open_counter, FI_DOMAIN_CNTR_OPEN, hook_counter)
DEFINE_OPEN(open_endpoint, FI_DOMAIN_ENDPOINT, hook_endpoint)
DEFINE_OPEN(open_endpoint2, FI_DOMAIN_ENDPOINT2, hook_endpoint)

static void hook_domain(struct fid *domain)
{
	static table_hooks hooks = {
		[FI_DOMAIN_CQ_OPEN] = open_cq,
		[FI_DOMAIN_CNTR_OPEN] = open_counter,
		[FI_DOMAIN_ENDPOINT] = open_endpoint,
		[FI_DOMAIN_ENDPOINT2] = open_endpoint2,
	};

	table_hook(domain, FI_OPS, hooks);
}

DEFINE_OPEN(open_domain, FI_FABRIC_DOMAIN, hook_domain)
DEFINE_OPEN(open_domain2, FI_FABRIC_DOMAIN2, hook_domain)

EXPORTED int fi_fabric(struct fi_fabric_attr *attr, struct fid **fabric, void *context)
{
	static table_hooks hooks = {
		[FI_FABRIC_DOMAIN] = open_domain,
		[FI_FABRIC_DOMAIN2] = open_domain2,
	};
	__auto_type stock = STOCK("libfabric.so.1", fi_fabric, "FABRIC_1.1");
	int err = stock ? stock(attr, fabric, context) : -EOPNOTSUPP;

	if (!err && has_doorbell_calls() && attr->prov_name && !strcmp(attr->prov_name, "efa"))
		table_hook(*fabric, FI_OPS, hooks);
	return err;
}
