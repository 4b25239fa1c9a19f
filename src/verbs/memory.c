/* Memory regions and windows, buffers from ibv_alloc_buf(), and fork(). No provider takes part in
 * these. */
#include <rdma/ib_user_ioctl_cmds.h>
#include <stdlib.h>
#include <unistd.h>

#include "verbs/core.h"
#include "verbs/doorbell_calls.h"

struct ibv_buf {
	struct ibv_pd *pd;
	void *memory;
	size_t size;
};

/* The layout of struct ibv_mr_init_attr. Each field from `iova` on needs its bit in `given`. */
struct reg_mr_request {
	size_t length;
	int access;
	uint64_t given; /* GIVEN_* */
	uint64_t iova;
	void *address;
	int fd;
	uint64_t fd_offset;
	void *dma_handle;
	struct ibv_buf *buffer;
};

enum {
	GIVEN_IOVA = 1 << 0,
	GIVEN_ADDRESS = 1 << 1,
	GIVEN_FD = 1 << 2,
	GIVEN_FD_OFFSET = 1 << 3,
	GIVEN_BUFFER = 1 << 5,

	GIVEN_DMABUF = GIVEN_FD | GIVEN_FD_OFFSET | GIVEN_IOVA,
};

EXPORTED struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length,
					 uint64_t iova, unsigned int access)
{
	struct ib_uverbs_reg_mr request = {
		.start = (uintptr_t)addr,
		.length = length,
		.hca_va = iova,
		.pd_handle = pd->handle,
		.access_flags = access,
	};
	struct ib_uverbs_reg_mr_resp reply = { 0 };
	struct ibv_mr *mr = malloc(sizeof(*mr));
	int error = mr ? verbsim_cmd(pd->context, COMMAND(REG_MR, request, reply), NULL) : -ENOMEM;

	if (error) {
		free(mr);
		return verb_object(error, NULL);
	}
	*mr = (struct ibv_mr){
		.context = pd->context,
		.pd = pd,
		.addr = addr,
		.length = length,
		.handle = reply.mr_handle,
		.lkey = reply.lkey,
		.rkey = reply.rkey,
	};
	return mr;
}

EXPORTED struct ibv_mr *ibv_reg_mr_iova(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
					int access)
{
	return ibv_reg_mr_iova2(pd, addr, length, iova, access);
}

EXPORTED struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	return ibv_reg_mr_iova2(pd, addr, length, (uintptr_t)addr, access);
}

EXPORTED struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length,
					  uint64_t iova, int fd, int access)
{
	struct ibv_mr made = {
		.context = pd->context, .pd = pd, .addr = pointer_from(offset), .length = length
	};
	struct method_attr attrs[] = {
		{ UVERBS_ATTR_REG_DMABUF_MR_HANDLE, 0, 0, NULL },
		{ UVERBS_ATTR_REG_DMABUF_MR_PD_HANDLE, 0, pd->handle, NULL },
		{ UVERBS_ATTR_REG_DMABUF_MR_OFFSET, sizeof(offset), offset, NULL },
		{ UVERBS_ATTR_REG_DMABUF_MR_LENGTH, sizeof(uint64_t), length, NULL },
		{ UVERBS_ATTR_REG_DMABUF_MR_IOVA, sizeof(iova), iova, NULL },
		{ UVERBS_ATTR_REG_DMABUF_MR_FD, sizeof(fd), (uint32_t)fd, NULL },
		{ UVERBS_ATTR_REG_DMABUF_MR_ACCESS_FLAGS, sizeof(access), (uint32_t)access, NULL },
		{ UVERBS_ATTR_REG_DMABUF_MR_RESP_LKEY, sizeof(made.lkey), 0, &made.lkey },
		{ UVERBS_ATTR_REG_DMABUF_MR_RESP_RKEY, sizeof(made.rkey), 0, &made.rkey },
	};
	struct ibv_mr *mr = malloc(sizeof(*mr));
	int error = mr ? verbsim_cmd_method(pd->context, UVERBS_OBJECT_MR,
					    UVERBS_METHOD_REG_DMABUF_MR, attrs, ARRAY_SIZE(attrs))
		       : -ENOMEM;

	if (error) {
		free(mr);
		return verb_object(error, NULL);
	}
	made.handle = (uint32_t)attrs[0].value;
	*mr = made;
	return mr;
}

EXPORTED int ibv_dereg_mr(struct ibv_mr *mr)
{
	struct ib_uverbs_dereg_mr request = { .mr_handle = mr->handle };
	int error = verbsim_cmd(mr->context, COMMAND_WITHOUT_REPLY(DEREG_MR, request), NULL);

	if (!error)
		free(mr);
	return verb_status(error);
}

EXPORTED int ibv_rereg_mr(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr,
			  size_t length, int access)
{
	struct ib_uverbs_rereg_mr request = {
		.mr_handle = mr->handle,
		.flags = flags,
		.start = (uintptr_t)addr,
		.length = length,
		.hca_va = (uintptr_t)addr,
		.pd_handle = (flags & IBV_REREG_MR_CHANGE_PD) && pd ? pd->handle : UINT32_MAX,
		.access_flags = access,
	};
	struct ib_uverbs_rereg_mr_resp reply = { 0 };

	if ((flags & ~IBV_REREG_MR_FLAGS_SUPPORTED) ||
	    ((flags & IBV_REREG_MR_CHANGE_TRANSLATION) && (!addr || !length)) ||
	    (access && !(flags & IBV_REREG_MR_CHANGE_ACCESS))) {
		errno = EINVAL;
		return IBV_REREG_MR_ERR_INPUT;
	}
	if (verb_status(verbsim_cmd(mr->context, COMMAND(REREG_MR, request, reply), NULL)))
		return IBV_REREG_MR_ERR_CMD;
	mr->lkey = reply.lkey;
	mr->rkey = reply.rkey;
	if (flags & IBV_REREG_MR_CHANGE_PD)
		mr->pd = pd;
	if (flags & IBV_REREG_MR_CHANGE_TRANSLATION) {
		mr->addr = addr;
		mr->length = length;
	}
	return 0;
}

int core_advise_mr(struct ibv_pd *pd, enum ibv_advise_mr_advice advice, uint32_t flags,
		   struct ibv_sge *sges, uint32_t count)
{
	struct method_attr attrs[] = {
		{ UVERBS_ATTR_ADVISE_MR_PD_HANDLE, 0, pd->handle, NULL },
		{ UVERBS_ATTR_ADVISE_MR_ADVICE, sizeof(uint64_t), advice, NULL },
		{ UVERBS_ATTR_ADVISE_MR_FLAGS, sizeof(flags), flags, NULL },
		{ UVERBS_ATTR_ADVISE_MR_SGE_LIST, (uint16_t)(count * sizeof(*sges)),
		  (uintptr_t)sges, NULL },
	};

	if (count > UINT16_MAX / sizeof(*sges))
		return verb_status(refuse(EINVAL, "advise_mr has %u SGEs, but takes at most %zu",
					  count, UINT16_MAX / sizeof(*sges)));
	return verb_status(verbsim_cmd_method(pd->context, UVERBS_OBJECT_MR,
					      UVERBS_METHOD_ADVISE_MR, attrs, ARRAY_SIZE(attrs)));
}

struct ibv_mw *core_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	struct ib_uverbs_alloc_mw request = { .pd_handle = pd->handle,
					      .mw_type = (uint8_t)MIN_OF(type, UINT8_MAX) };
	struct ib_uverbs_alloc_mw_resp reply = { 0 };
	struct ibv_mw *mw = malloc(sizeof(*mw));
	int error =
		mw ? verbsim_cmd(pd->context, COMMAND(ALLOC_MW, request, reply), NULL) : -ENOMEM;

	if (error) {
		free(mw);
		report_failure(true, pd->context, NIC_FEATURE_WINDOWS);
		return verb_object(error, NULL);
	}
	*mw = (struct ibv_mw){ pd->context, pd, reply.rkey, reply.mw_handle, type };
	return mw;
}

int core_dealloc_mw(struct ibv_mw *mw)
{
	struct ib_uverbs_dealloc_mw request = { .mw_handle = mw->handle };
	int error = verbsim_cmd(mw->context, COMMAND_WITHOUT_REPLY(DEALLOC_MW, request), NULL);

	if (!error)
		free(mw);
	return verb_status(error);
}

static bool is_within_buffer(const struct ibv_pd *pd, const struct reg_mr_request *request)
{
	const struct ibv_buf *buffer = request->buffer;
	size_t offset;

	if (!buffer || buffer->pd != pd)
		return false;
	offset = (uintptr_t)request->address - (uintptr_t)buffer->memory;
	return offset <= buffer->size && request->length <= buffer->size - offset;
}

static int check_request(const struct ibv_pd *pd, const struct reg_mr_request *request)
{
	uint64_t given = request->given;

	if (given & ~(uint64_t)(GIVEN_DMABUF | GIVEN_ADDRESS | GIVEN_BUFFER))
		return lacks(pd->context, "reg_mr_ex with a DMA handle");
	if (given == GIVEN_DMABUF)
		return 0;
	if (!(given & GIVEN_ADDRESS) || (given & (GIVEN_FD | GIVEN_FD_OFFSET)))
		return refuse(EINVAL,
			      "reg_mr_ex: comp_mask %#lx names neither memory nor a dma-buf",
			      given);
	if ((given & GIVEN_BUFFER) && !is_within_buffer(pd, request))
		return refuse(EINVAL,
			      "reg_mr_ex: %zu bytes at %p are not within a buffer of this PD",
			      request->length, request->address);
	return 0;
}

static struct ibv_mr *register_mr(struct ibv_pd *pd, const struct reg_mr_request *request)
{
	int error = check_request(pd, request);

	if (error)
		return verb_object(error, NULL);
	if (request->given == GIVEN_DMABUF)
		return ibv_reg_dmabuf_mr(pd, request->fd_offset, request->length, request->iova,
					 request->fd, request->access);
	return ibv_reg_mr_iova2(pd, request->address, request->length,
				request->given & GIVEN_IOVA ? request->iova
							    : (uintptr_t)request->address,
				request->access);
}

EXPORTED struct ibv_mr *ibv_reg_mr_ex(struct ibv_pd *pd, struct ibv_mr_init_attr *mr_init_attr)
{
	return register_mr(pd, (const struct reg_mr_request *)mr_init_attr);
}

EXPORTED struct ibv_mr *ibv_reg_buf_mr(struct ibv_pd *pd, struct ibv_buf *buf, void *addr,
				       size_t length, int access)
{
	struct reg_mr_request request = {
		.length = length,
		.access = access,
		.given = GIVEN_ADDRESS | GIVEN_BUFFER,
		.address = addr,
		.buffer = buf,
	};

	return register_mr(pd, &request);
}

EXPORTED void *ibv_alloc_buf(struct ibv_pd *pd, size_t size, struct ibv_buf **buf)
{
	struct ibv_buf *buffer = malloc(sizeof(*buffer));
	int error = buffer ? -posix_memalign(&buffer->memory, getpagesize(), size) : -ENOMEM;

	if (error) {
		free(buffer);
		return verb_object(error, NULL);
	}
	buffer->pd = pd;
	buffer->size = size;
	*buf = buffer;
	return buffer->memory;
}

EXPORTED void ibv_free_buf(struct ibv_buf *buf)
{
	free(buf->memory);
	free(buf);
}

EXPORTED int ibv_export_buf_dmabuf_fd(struct ibv_buf *buf)
{
	errno = -refuse(ENODATA, "the buffer at %p is plain memory, not a dma-buf", buf->memory);
	return -1;
}

/* Devices reach memory by its virtual address, so a fork() cannot take a page away from them. */

EXPORTED enum ibv_fork_status ibv_is_fork_initialized(void)
{
	return IBV_FORK_UNNEEDED;
}

EXPORTED int ibv_fork_init(void)
{
	return 0;
}

EXPORTED int ibv_dontfork_range(void *base, size_t size)
{
	(void)base;
	(void)size;
	return 0;
}

EXPORTED int ibv_dofork_range(void *base, size_t size) __attribute__((alias("ibv_dontfork_range")));
