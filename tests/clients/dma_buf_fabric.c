/*
 * Usage: dma_buf_fabric efa|verbs
 * Registers a memfd with FI_MR_DMABUF. A second endpoint writes to it, and then reads from it.
 */
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>

#include "dma_buf.h"

/* From libfabric 1.20, which is newer than some distributions' headers. */
#define API_VERSION FI_VERSION(1, 20)
#ifndef FI_MR_DMABUF
#define FI_MR_DMABUF (1ULL << 40)
struct fi_mr_dmabuf {
	int fd;
	uint64_t offset;
	size_t len;
	void *base_addr;
};
#endif

#define MUST(call) must(call, #call)

static struct fid_domain *domain;
static struct fid_av *addresses;
static struct fid_cq *cq;

static void must(ssize_t result, const char *call)
{
	if (result < 0)
		errx(EXIT_FAILURE, "%s: %s", call, fi_strerror((int)-result));
}

static struct fi_info *open_domain(const char *provider)
{
	struct fi_info *hints = fi_allocinfo();
	struct fid_fabric *fabric;
	struct fi_info *info;

	hints->caps = FI_MSG | FI_RMA;
	hints->mode = FI_CONTEXT | FI_CONTEXT2;
	hints->ep_attr->type = FI_EP_RDM;
	hints->domain_attr->mr_mode =
		FI_MR_LOCAL | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_VIRT_ADDR;
	hints->fabric_attr->prov_name = strdup(provider);
	MUST(fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &info));
	fi_freeinfo(hints);
	MUST(fi_fabric(info->fabric_attr, &fabric, NULL));
	MUST(fi_domain(fabric, info, &domain, NULL));
	MUST(fi_cq_open(domain, &(struct fi_cq_attr){ .format = FI_CQ_FORMAT_CONTEXT }, &cq, NULL));
	MUST(fi_av_open(domain, &(struct fi_av_attr){ .type = FI_AV_TABLE }, &addresses, NULL));
	return info;
}

static struct fid_ep *open_endpoint(struct fi_info *info, fi_addr_t *address)
{
	char name[FI_NAME_MAX];
	size_t length = sizeof(name);
	struct fid_ep *endpoint;

	MUST(fi_endpoint(domain, info, &endpoint, NULL));
	MUST(fi_ep_bind(endpoint, &cq->fid, FI_TRANSMIT | FI_RECV));
	MUST(fi_ep_bind(endpoint, &addresses->fid, 0));
	MUST(fi_enable(endpoint));
	MUST(fi_getname(&endpoint->fid, name, &length));
	MUST(fi_av_insert(addresses, name, 1, address, 0, NULL));
	return endpoint;
}

static struct fid_mr *register_dma_buf(const struct buffers *buffers)
{
	const struct fi_mr_dmabuf dma_buf = { buffers->fd, OFFSET, LENGTH, buffers->base };
	/* Later releases have added to the attributes, and take the dma-buf in place of mr_iov. */
	union {
		struct fi_mr_attr attr;
		char room[256];
	} padded = { .room = { 0 } };
	struct fid_mr *mr;

	padded.attr.mr_iov = (const void *)&dma_buf;
	padded.attr.iov_count = 1;
	padded.attr.access = FI_REMOTE_READ | FI_REMOTE_WRITE;
	MUST(fi_mr_regattr(domain, &padded.attr, FI_MR_DMABUF, &mr));
	return mr;
}

static void transfer(ssize_t (*post)(struct fid_ep *, const struct fi_msg_rma *, uint64_t),
		     struct fid_ep *endpoint, const struct fi_msg_rma *request, uint64_t flags)
{
	struct fi_cq_entry completion;
	ssize_t result;

	while ((result = post(endpoint, request, FI_COMPLETION | flags)) == -FI_EAGAIN)
		fi_cq_read(cq, NULL, 0);
	must(result, "posting");
	while ((result = fi_cq_read(cq, &completion, 1)) == -FI_EAGAIN)
		continue;
	must(result, "the completion");
}

int main(int argc, char **argv)
{
	const struct buffers buffers = buffers_create();
	struct fi_info *info = open_domain(argc > 1 ? argv[1] : "efa");
	struct fi_rma_iov remote = { (uintptr_t)buffers.base + OFFSET, LENGTH,
				     fi_mr_key(register_dma_buf(&buffers)) };
	struct iovec local = { buffers.ordinary, LENGTH };
	struct fi_context2 context;
	void *descriptor;
	struct fi_msg_rma request = { .msg_iov = &local,
				      .desc = &descriptor,
				      .iov_count = 1,
				      .rma_iov = &remote,
				      .rma_iov_count = 1,
				      .context = &context };
	fi_addr_t own_address;
	struct fid_ep *initiator = open_endpoint(info, &own_address);
	struct fid_mr *mr;

	open_endpoint(info, &request.addr);
	MUST(fi_mr_reg(domain, buffers.ordinary, LENGTH, FI_READ | FI_WRITE, 0, 0, 0, &mr, NULL));
	descriptor = fi_mr_desc(mr);

	fill(buffers.ordinary, 1);
	transfer(fi_writemsg, initiator, &request, FI_DELIVERY_COMPLETE);
	verify(&buffers, "written to");
	fill(buffers.region, 2);
	transfer(fi_readmsg, initiator, &request, 0);
	verify(&buffers, "read from");
	return EXIT_SUCCESS;
}
