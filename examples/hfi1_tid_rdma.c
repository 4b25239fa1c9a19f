/*
 * TID RDMA on hfi1: the same verbs as ever, and counters that show which requests were converted.
 * A port never converts traffic to itself, so this connects two adapters.
 */
#include <inttypes.h>
#include <limits.h>

#include "rc_example.h"

enum {
	KIB = 1024,
	MIB = 1024 * KIB,
};

struct host {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr; /* starts on a page */
};

static struct host host_open(struct ibv_device *device)
{
	struct host host = { .context = ibv_open_device(device) };

	CHECK(host.context);
	host.pd = ibv_alloc_pd(host.context);
	host.cq = ibv_create_cq(host.context, DEPTH, NULL, NULL, 0);
	CHECK(host.pd && host.cq);
	host.qp = rc_create(host.pd, host.cq);
	host.mr = region_create(host.pd, MIB + PAGE,
				IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ |
					IBV_ACCESS_REMOTE_WRITE);
	return host;
}

static void host_close(const struct host *host)
{
	CHECK(ibv_destroy_qp(host->qp) == 0 && ibv_destroy_cq(host->cq) == 0);
	region_destroy(host->mr);
	CHECK(ibv_dealloc_pd(host->pd) == 0 && ibv_close_device(host->context) == 0);
}

/* TID RDMA needs an address without a GRH, and an MTU of at least 4096. */
static void host_connect(const struct host *host, const struct host *peer)
{
	struct ibv_port_attr port;

	CHECK(ibv_query_port(peer->context, PORT, &port) == 0);
	rc_connect(host->qp, (struct ibv_ah_attr){ .dlid = port.lid, .port_num = PORT },
		   peer->qp->qp_num, IBV_MTU_4096);
}

static uint64_t counter(const struct host *host, const char *name)
{
	char path[PATH_MAX];
	char text[32];

	snprintf(path, sizeof(path), "%s/ports/%d/hw_counters/%s",
		 host->context->device->ibdev_path, PORT, name);
	FILE *file = fopen(path, "r");
	if (!file)
		err(EXIT_FAILURE, "this needs %s", path);
	CHECK(fgets(text, sizeof(text), file));
	fclose(file);
	return strtoull(text, NULL, 10);
}

struct transfer {
	const char *name;
	enum ibv_wr_opcode opcode;
	uint32_t length;
	uint32_t local_offset;
	uint32_t remote_offset;
};

static void show(const struct host *host, const struct host *peer, struct transfer transfer)
{
	int is_read = transfer.opcode == IBV_WR_RDMA_READ;
	const char *counter_name = is_read ? "tid_read_bytes" : "tid_write_bytes";
	uint8_t *local = (uint8_t *)host->mr->addr + transfer.local_offset;
	uint8_t *remote = (uint8_t *)peer->mr->addr + transfer.remote_offset;
	struct ibv_sge sge = { (uintptr_t)local, transfer.length, host->mr->lkey };
	struct ibv_send_wr wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = transfer.opcode,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.rdma = { (uintptr_t)remote, peer->mr->rkey },
	};
	struct ibv_send_wr *refused;
	uint64_t before = counter(host, counter_name);

	fill(local, transfer.length, 1);
	fill(remote, transfer.length, 2);
	CHECK(ibv_post_send(host->qp, &wr, &refused) == 0);
	/* Nothing in a completion tells of the conversion. */
	CHECK(await_success(host->cq).opcode == (is_read ? IBV_WC_RDMA_READ : IBV_WC_RDMA_WRITE));
	CHECK(local[0] == 1 + is_read && memcmp(local, remote, transfer.length) == 0);
	printf("%-32s %7" PRIu32 " bytes verified, %7" PRIu64 " as TID RDMA\n", transfer.name,
	       transfer.length, counter(host, counter_name) - before);
}

int main(void)
{
	static const struct transfer transfers[] = {
		/* Its ACK starts the negotiation, which is over once the next has completed. */
		{ "first write", IBV_WR_RDMA_WRITE, MIB, 0, 0 },
		{ "write under 256 KiB", IBV_WR_RDMA_WRITE, 252 * KIB, 0, 0 },
		{ "write", IBV_WR_RDMA_WRITE, MIB, 0, 0 },
		{ "write of a ragged length", IBV_WR_RDMA_WRITE, MIB + 1, 0, 0 },
		/* Only the memory that receives the data must be whole pages. */
		{ "write from an odd address", IBV_WR_RDMA_WRITE, MIB, 1, 0 },
		{ "write to an odd address", IBV_WR_RDMA_WRITE, MIB, 0, 1 },
		{ "read from an odd address", IBV_WR_RDMA_READ, MIB, 0, 1 },
		{ "read to an odd address", IBV_WR_RDMA_READ, MIB, 1, 0 },
	};
	struct ibv_device **devices = ibv_get_device_list(NULL);

	if (!devices || !devices[0] || !devices[1])
		errx(EXIT_FAILURE, "this needs two adapters; run it under "
				   "`verbsim run --device hfi1 --device hfi1,addr=127.0.0.2`");
	struct host requester = host_open(devices[0]);
	struct host responder = host_open(devices[1]);
	ibv_free_device_list(devices);
	host_connect(&requester, &responder);
	host_connect(&responder, &requester);

	for (size_t i = 0; i < sizeof(transfers) / sizeof(transfers[0]); i++)
		show(&requester, &responder, transfers[i]);

	host_close(&requester);
	host_close(&responder);
	return EXIT_SUCCESS;
}
