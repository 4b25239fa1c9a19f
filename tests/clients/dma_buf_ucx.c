/*
 * Usage: dma_buf_ucx ADAPTER
 * Registers a memfd as a dma-buf with UCT. An rc_verbs endpoint puts to it, and then gets from it.
 */
#include <uct/api/uct.h>

#include "dma_buf.h"

#define MUST(call) must(call, #call)

/* libuct exports this, but UCX does not install uct_v2.h, which declares it. */
struct mem_reg_params {
	uint64_t field_mask;
	uint64_t flags;
	int dmabuf_fd;
	size_t dmabuf_offset;
};

enum {
	FIELD_FLAGS = 1 << 0,
	FIELD_DMABUF_FD = 1 << 1,
	FIELD_DMABUF_OFFSET = 1 << 2,
	ADDRESS_SIZE = 256,
};

ucs_status_t uct_md_mem_reg_v2(uct_md_h md, void *address, size_t length,
			       const struct mem_reg_params *params, uct_mem_h *memh);

static uct_component_h component;
static uct_md_h md;
static uct_worker_h worker;

static void must(ucs_status_t status, const char *call)
{
	if (UCS_STATUS_IS_ERR(status))
		errx(EXIT_FAILURE, "%s: %s", call, ucs_status_string(status));
}

static void open_domain(const char *adapter)
{
	uct_component_h *components;
	uct_md_config_t *config;
	unsigned count;

	MUST(uct_query_components(&components, &count));
	for (unsigned i = 0; i < count; i++) {
		uct_component_attr_t attr = { .field_mask = UCT_COMPONENT_ATTR_FIELD_NAME };

		MUST(uct_component_query(components[i], &attr));
		if (strcmp(attr.name, "ib") == 0)
			component = components[i];
	}
	if (!component)
		errx(EXIT_FAILURE, "UCX has no ib component");
	MUST(uct_md_config_read(component, NULL, NULL, &config));
	MUST(uct_md_open(component, adapter, config, &md));
}

static uct_iface_h open_interface(const char *adapter)
{
	char port[UCT_DEVICE_NAME_MAX];
	uct_iface_params_t params = {
		.field_mask = UCT_IFACE_PARAM_FIELD_OPEN_MODE | UCT_IFACE_PARAM_FIELD_DEVICE,
		.open_mode = UCT_IFACE_OPEN_MODE_DEVICE,
		.mode.device = { "rc_verbs", port },
	};
	ucs_async_context_t *async;
	uct_iface_config_t *config;
	uct_iface_h interface;

	snprintf(port, sizeof(port), "%s:1", adapter);
	MUST(ucs_async_context_create(UCS_ASYNC_MODE_THREAD_SPINLOCK, &async));
	MUST(uct_worker_create(async, UCS_THREAD_MODE_SINGLE, &worker));
	MUST(uct_md_iface_config_read(md, "rc_verbs", NULL, NULL, &config));
	MUST(uct_iface_open(md, worker, &params, config, &interface));
	uct_iface_progress_enable(interface, UCT_PROGRESS_SEND | UCT_PROGRESS_RECV);
	return interface;
}

/* Returns one of two endpoints that are connected to each other. */
static uct_ep_h connect_pair(uct_iface_h interface)
{
	const uct_ep_params_t params = { .field_mask = UCT_EP_PARAM_FIELD_IFACE,
					 .iface = interface };
	char device[ADDRESS_SIZE];
	char address[ADDRESS_SIZE];
	uct_ep_h ends[2];

	MUST(uct_iface_get_device_address(interface, (uct_device_addr_t *)device));
	for (int i = 0; i < 2; i++)
		MUST(uct_ep_create(&params, &ends[i]));
	for (int i = 0; i < 2; i++) {
		MUST(uct_ep_get_address(ends[!i], (uct_ep_addr_t *)address));
		MUST(uct_ep_connect_to_ep(ends[i], (uct_device_addr_t *)device,
					  (uct_ep_addr_t *)address));
	}
	return ends[0];
}

static uct_rkey_t register_dma_buf(const struct buffers *buffers)
{
	const struct mem_reg_params params = { FIELD_FLAGS | FIELD_DMABUF_FD | FIELD_DMABUF_OFFSET,
					       UCT_MD_MEM_ACCESS_RMA, buffers->fd, OFFSET };
	char packed[ADDRESS_SIZE];
	uct_rkey_bundle_t key;
	uct_mem_h memory;

	MUST(uct_md_mem_reg_v2(md, buffers->base + OFFSET, LENGTH, &params, &memory));
	MUST(uct_md_mkey_pack(md, memory, packed));
	MUST(uct_rkey_unpack(component, packed, &key));
	return key.rkey;
}

static void flush(uct_iface_h interface)
{
	ucs_status_t status;

	while ((status = uct_iface_flush(interface, 0, NULL)) == UCS_INPROGRESS)
		uct_worker_progress(worker);
	must(status, "uct_iface_flush");
}

int main(int argc, char **argv)
{
	const char *adapter = argc > 1 ? argv[1] : "roce_0";
	const struct buffers buffers = buffers_create();
	uint64_t remote = (uintptr_t)buffers.base + OFFSET;
	uct_iov_t local = { .buffer = buffers.ordinary, .length = LENGTH, .count = 1 };
	uct_iface_h interface;
	uct_ep_h endpoint;
	uct_rkey_t rkey;

	open_domain(adapter);
	interface = open_interface(adapter);
	endpoint = connect_pair(interface);
	rkey = register_dma_buf(&buffers);
	MUST(uct_md_mem_reg(md, buffers.ordinary, LENGTH, UCT_MD_MEM_ACCESS_RMA, &local.memh));

	fill(buffers.ordinary, 1);
	MUST(uct_ep_put_zcopy(endpoint, &local, 1, remote, rkey, NULL));
	flush(interface);
	verify(&buffers, "written to");
	fill(buffers.region, 2);
	MUST(uct_ep_get_zcopy(endpoint, &local, 1, remote, rkey, NULL));
	flush(interface);
	verify(&buffers, "read from");
	return EXIT_SUCCESS;
}
