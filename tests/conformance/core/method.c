#include "conformance/core/method.h"

#include <rdma/ib_user_ioctl_verbs.h>
#include <sys/ioctl.h>

#include "nic/mana/abi.h"

static uint32_t driver_id(void)
{
	if (adapter_is("efa"))
		return RDMA_DRIVER_EFA;
	if (adapter_is("mana"))
		return MANA_DRIVER_ID;
	return adapter_is("hfi1") ? RDMA_DRIVER_HFI1 : RDMA_DRIVER_RXE;
}

int method_call(int fd, uint16_t object, uint16_t method, struct ib_uverbs_attr *attrs,
		size_t count)
{
	size_t size = sizeof(struct ib_uverbs_ioctl_hdr) + count * sizeof(*attrs);
	struct ib_uverbs_ioctl_hdr *header = suite_alloc(size);

	*header = (struct ib_uverbs_ioctl_hdr){ .length = (uint16_t)size,
						.object_id = object,
						.method_id = method,
						.num_attrs = (uint16_t)count,
						.driver_id = driver_id() };
	memcpy(header->attrs, attrs, count * sizeof(*attrs));
	if (ioctl(fd, RDMA_VERBS_IOCTL, header))
		return errno;
	memcpy(attrs, header->attrs, count * sizeof(*attrs));
	return 0;
}
