/* A provider on a driver from before 128-byte WQEs, whose reply has no inline_buf_size_ex. */
#include <dlfcn.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <sys/ioctl.h>

#include "adapters/efa/support/end.h"
#include "nic/efa/abi.h"

static void erase_from_context_reply(const struct ib_uverbs_attr *attr)
{
	struct efa_context_reply *reply = pointer_from(attr->data);

	if (attr->attr_id == UVERBS_ATTR_UHW_OUT && attr->len == sizeof(*reply) &&
	    reply->cmds_supp_udata_mask == (EFA_UDATA_QUERY_DEVICE | EFA_UDATA_CREATE_AH))
		reply->inline_buf_size_ex = 0;
}

/*
 * The program's own definition overrides verbsim's, so it can alter the reply on its way to the
 * provider.
 */
int ioctl(int fd, unsigned long request, ...)
{
	int (*next)(int, unsigned long, ...) = dlsym(RTLD_NEXT, "ioctl");
	struct ib_uverbs_ioctl_hdr *call;
	va_list arguments;
	int result;

	va_start(arguments, request);
	call = va_arg(arguments, void *);
	va_end(arguments);
	result = next(fd, request, call);
	for (int i = 0; result == 0 && request == RDMA_VERBS_IOCTL && i < call->num_attrs; i++)
		erase_from_context_reply(&call->attrs[i]);
	return result;
}

TEST_CASE_SINCE(RELEASE_WIDE, the_inline_size_falls_back_to_the_legacy_one)
{
	struct end *end;

	end = EFA_END(.inline_size = 32);
	assert_int_equal(efa_attributes(end->context).inline_buf_size_ex, 32);
	assert_refused(qp_add(end, OPTIONS(.inline_size = 33)), EINVAL);
}
