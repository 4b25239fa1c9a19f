/* A key that is used after the memory of its region has been unmapped, freed or discarded. */
#include <sys/mman.h>

#include "rig.h"

enum {
	RIGHTS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ,
	BLOCK_BYTES = 64 << 20, /* malloc() gives this a mapping of its own */
	LARGE_BYTES = 4 << 20,
};

static void *map(void *address, size_t length)
{
	void *bytes = mmap(address, length, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1, 0);

	if (bytes == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");
	return bytes;
}

/* The tests look for these two in the stacks. */
static struct ibv_mr *registers(const struct endpoint *end, void *bytes, size_t length)
{
	return must_exist(ibv_reg_mr(end->pd, bytes, length, RIGHTS), "ibv_reg_mr");
}

static void unmaps(const struct rig *rig, const struct ibv_mr *mr,
		   void (*how)(const struct ibv_mr *))
{
	if (rig->is_buggy)
		how(mr);
}

static void map_anew(const struct ibv_mr *mr)
{
	if (munmap(mr->addr, mr->length))
		err(EXIT_FAILURE, "munmap");
	memset(map(mr->addr, mr->length), 'n', mr->length);
}

static void discard(const struct ibv_mr *mr)
{
	if (madvise(mr->addr, mr->length, MADV_DONTNEED))
		err(EXIT_FAILURE, "madvise");
}

static void move_away(const struct ibv_mr *mr)
{
	if (mremap(mr->addr, mr->length, mr->length, MREMAP_MAYMOVE | MREMAP_FIXED,
		   map(NULL, mr->length)) == MAP_FAILED)
		err(EXIT_FAILURE, "mremap");
}

static void free_block(const struct ibv_mr *mr)
{
	free(mr->addr);
}

static void post_rdma(struct rig *rig, enum ibv_wr_opcode opcode, struct ibv_sge sge,
		      const struct ibv_mr *remote)
{
	struct ibv_send_wr wr = rig_request(rig, opcode, &sge);

	wr.wr.rdma.remote_addr = (uintptr_t)remote->addr;
	wr.wr.rdma.rkey = remote->rkey;
	must_succeed(rig_post(rig, wr), "posting a request");
}

/* As on a real adapter, the request succeeds with the old pages. */
static void expect_success(const struct rig *rig)
{
	if (rig_await(&rig->sender) != IBV_WC_SUCCESS)
		errx(EXIT_FAILURE, "the request failed");
}

static void access_after(struct rig *rig, enum ibv_wr_opcode opcode, void *bytes,
			 void (*how)(const struct ibv_mr *))
{
	struct ibv_mr *mr = registers(&rig->target, bytes, MEMORY_BYTES);

	rig_connect(rig);
	unmaps(rig, mr, how);
	post_rdma(rig, opcode, sge_in(rig->sender.mr, 0, LENGTH), mr);
	expect_success(rig);
	deregister(mr);
}

static void remapped_write(struct rig *rig)
{
	access_after(rig, IBV_WR_RDMA_WRITE, map(NULL, MEMORY_BYTES), map_anew);
}

static void remapped_read(struct rig *rig)
{
	access_after(rig, IBV_WR_RDMA_READ, map(NULL, MEMORY_BYTES), map_anew);
}

static void discarded_write(struct rig *rig)
{
	access_after(rig, IBV_WR_RDMA_WRITE, map(NULL, MEMORY_BYTES), discard);
}

/* The program can still see these pages, at their new address. */
static void moved_write(struct rig *rig)
{
	access_after(rig, IBV_WR_RDMA_WRITE, map(NULL, MEMORY_BYTES), move_away);
}

static void freed_write(struct rig *rig)
{
	access_after(rig, IBV_WR_RDMA_WRITE, must_exist(malloc(BLOCK_BYTES), "malloc"), free_block);
}

static void remapped_send(struct rig *rig)
{
	struct ibv_mr *mr = registers(&rig->sender, map(NULL, MEMORY_BYTES), MEMORY_BYTES);

	rig_connect(rig);
	unmaps(rig, mr, map_anew);
	rig_post_receive(rig, sge_in(rig->target.mr, 0, LENGTH));
	rig_send(rig, sge_in(mr, 0, LENGTH));
	expect_success(rig);
	deregister(mr);
}

static void unmapped_large_source(struct rig *rig)
{
	struct ibv_mr *source = registers(&rig->sender, map(NULL, LARGE_BYTES), LARGE_BYTES);
	struct ibv_mr *target = registers(&rig->target, map(NULL, LARGE_BYTES), LARGE_BYTES);

	rig_connect(rig);
	post_rdma(rig, IBV_WR_RDMA_WRITE, sge_in(source, 0, LARGE_BYTES), target);
	unmaps(rig, source, map_anew);
	expect_success(rig);
	deregister(source);
	deregister(target);
}

/* A cache of registrations may do this, and is right so long as it never uses the key again. */
static void unmapped_unused(struct rig *rig)
{
	struct ibv_mr *mr = registers(&rig->target, map(NULL, MEMORY_BYTES), MEMORY_BYTES);

	rig_connect(rig);
	unmaps(rig, mr, map_anew);
	post_rdma(rig, IBV_WR_RDMA_WRITE, sge_in(rig->sender.mr, 0, LENGTH), rig->target.mr);
	expect_success(rig);
	deregister(mr);
}

const struct scenario mapping_scenarios[] = {
	{ "remapped-write", remapped_write },
	{ "remapped-read", remapped_read },
	{ "remapped-send", remapped_send },
	{ "discarded-write", discarded_write },
	{ "moved-write", moved_write },
	{ "freed-write", freed_write },
	{ "unmapped-large-source", unmapped_large_source },
	{ "unmapped-unused", unmapped_unused },
	{ 0 },
};
