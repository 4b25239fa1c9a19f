/*
 * Usage: windows server|client ADDRESS PORT
 *
 * The server binds a memory window of each type, and the client writes, reads and adds through
 * both. The client then invalidates the second window, whose key must stop working. No packaged
 * program uses windows between two hosts.
 */
#include <rdma/rdma_verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check(condition, #condition, __LINE__)

enum {
	WINDOWS = 2,
	WINDOW_WORDS = 1000,
	ADDEND = 5,
	/* Soft-RoCE passes on the kernel's flag, which is another bit than IBV_WC_WITH_INV. */
	KERNELS_WITH_INV = 1 << 2,
	REMOTE_ACCESS = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC,
};

struct window_name {
	uint64_t address;
	uint32_t rkey;
};

static struct {
	struct window_name names[WINDOWS];
	uint64_t words[WINDOWS][WINDOW_WORDS];
	uint64_t old_word;
} memory;

static struct rdma_cm_id *id;
static struct ibv_mr *mr;

static void check(bool holds, const char *text, int line)
{
	if (holds)
		return;
	printf("line %d: %s is false\n", line, text);
	exit(EXIT_FAILURE);
}

static uint64_t pattern(int window, int word)
{
	return 0x0123456789abcdefULL * (uint64_t)(1 + window * WINDOW_WORDS + word);
}

static enum ibv_wc_status next_send_status(void)
{
	struct ibv_wc wc;

	CHECK(rdma_get_send_comp(id, &wc) == 1);
	return wc.status;
}

static struct ibv_wc next_receive(void)
{
	struct ibv_wc wc;

	CHECK(rdma_get_recv_comp(id, &wc) == 1);
	return wc;
}

static enum ibv_wc_status run(struct ibv_send_wr wr, void *bytes, uint32_t length)
{
	struct ibv_sge sge = { (uintptr_t)bytes, length, mr->lkey };
	struct ibv_send_wr *bad;

	wr.sg_list = &sge;
	wr.num_sge = length != 0;
	wr.send_flags = IBV_SEND_SIGNALED;
	CHECK(ibv_post_send(id->qp, &wr, &bad) == 0);
	return next_send_status();
}

static enum ibv_wc_status transfer(enum ibv_wr_opcode opcode, int window)
{
	const struct window_name *name = &memory.names[window];

	return run(
		(struct ibv_send_wr){ .opcode = opcode, .wr.rdma = { name->address, name->rkey } },
		memory.words[window], sizeof(memory.words[window]));
}

static struct rdma_cm_id *create_endpoint(const char *address, const char *port, int flags)
{
	struct rdma_addrinfo hints = { .ai_flags = flags, .ai_port_space = RDMA_PS_TCP };
	struct ibv_qp_init_attr attr = { .cap = { 4, 4, 1, 1, 0 } };
	struct rdma_addrinfo *info;
	struct rdma_cm_id *created;

	CHECK(rdma_getaddrinfo(address, port, &hints, &info) == 0);
	CHECK(rdma_create_ep(&created, info, NULL, &attr) == 0);
	rdma_freeaddrinfo(info);
	return created;
}

/* The region itself gives no remote access. */
static void prepare_memory(void)
{
	mr = ibv_reg_mr(id->pd, &memory, sizeof(memory),
			IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
	CHECK(mr != NULL);
	CHECK(rdma_post_recv(id, NULL, memory.names, sizeof(memory.names), mr) == 0);
}

static void bind_window(int window, enum ibv_mw_type type)
{
	struct ibv_mw *mw = ibv_alloc_mw(id->pd, type);
	struct ibv_mw_bind bind = {
		.send_flags = IBV_SEND_SIGNALED,
		.bind_info = { mr, (uintptr_t)memory.words[window], sizeof(memory.words[window]),
			       REMOTE_ACCESS },
	};
	uint32_t rkey;

	CHECK(mw != NULL);
	if (type == IBV_MW_TYPE_1) {
		CHECK(ibv_bind_mw(id->qp, mw, &bind) == 0);
		CHECK(next_send_status() == IBV_WC_SUCCESS);
		rkey = mw->rkey;
	} else {
		struct ibv_send_wr wr = { .opcode = IBV_WR_BIND_MW };

		rkey = ibv_inc_rkey(mw->rkey);
		wr.bind_mw.mw = mw;
		wr.bind_mw.rkey = rkey;
		wr.bind_mw.bind_info = bind.bind_info;
		CHECK(run(wr, NULL, 0) == IBV_WC_SUCCESS);
	}
	memory.names[window] = (struct window_name){ bind.bind_info.addr, rkey };
}

static void serve(const char *address, const char *port)
{
	struct rdma_cm_id *listener = create_endpoint(address, port, RAI_PASSIVE);
	struct ibv_wc wc;

	CHECK(rdma_listen(listener, 1) == 0);
	puts("rdma_listen");
	CHECK(fflush(stdout) == 0);
	CHECK(rdma_get_request(listener, &id) == 0);
	prepare_memory();
	CHECK(rdma_post_recv(id, NULL, memory.names, sizeof(memory.names), mr) == 0);
	CHECK(rdma_accept(id, NULL) == 0);
	bind_window(0, IBV_MW_TYPE_1);
	bind_window(1, IBV_MW_TYPE_2);
	CHECK(run((struct ibv_send_wr){ .opcode = IBV_WR_SEND }, memory.names,
		  sizeof(memory.names)) == IBV_WC_SUCCESS);

	wc = next_receive();
	CHECK(wc.status == IBV_WC_SUCCESS);
	CHECK(wc.wc_flags & (IBV_WC_WITH_INV | KERNELS_WITH_INV));
	CHECK(wc.invalidated_rkey == memory.names[1].rkey);
	/* The client's last write fails the QP, which flushes the other receive. */
	CHECK(next_receive().status != IBV_WC_SUCCESS);
	for (int window = 0; window < WINDOWS; window++)
		for (int word = 0; word < WINDOW_WORDS; word++)
			CHECK(memory.words[window][word] ==
			      pattern(window, word) + (word ? 0 : ADDEND));
}

static void use_window(int window)
{
	const struct window_name *name = &memory.names[window];
	struct ibv_send_wr add = {
		.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
		.wr.atomic = { .remote_addr = name->address,
			       .compare_add = ADDEND,
			       .rkey = name->rkey },
	};

	for (int word = 0; word < WINDOW_WORDS; word++)
		memory.words[window][word] = pattern(window, word);
	CHECK(transfer(IBV_WR_RDMA_WRITE, window) == IBV_WC_SUCCESS);
	memset(memory.words[window], 0, sizeof(memory.words[window]));
	CHECK(transfer(IBV_WR_RDMA_READ, window) == IBV_WC_SUCCESS);
	for (int word = 0; word < WINDOW_WORDS; word++)
		CHECK(memory.words[window][word] == pattern(window, word));
	CHECK(run(add, &memory.old_word, sizeof(memory.old_word)) == IBV_WC_SUCCESS);
	CHECK(memory.old_word == pattern(window, 0));
}

static void call(const char *address, const char *port)
{
	struct ibv_send_wr invalidate = { .opcode = IBV_WR_SEND_WITH_INV };

	id = create_endpoint(address, port, 0);
	prepare_memory();
	CHECK(rdma_connect(id, NULL) == 0);
	CHECK(next_receive().status == IBV_WC_SUCCESS);
	use_window(0);
	use_window(1);
	invalidate.invalidate_rkey = memory.names[1].rkey;
	CHECK(run(invalidate, NULL, 0) == IBV_WC_SUCCESS);
	CHECK(transfer(IBV_WR_RDMA_WRITE, 1) == IBV_WC_REM_ACCESS_ERR);
}

int main(int argc, char **argv)
{
	CHECK(argc == 4);
	if (strcmp(argv[1], "server") == 0)
		serve(argv[2], argv[3]);
	else
		call(argv[2], argv[3]);
	puts("both windows verified");
	return EXIT_SUCCESS;
}
