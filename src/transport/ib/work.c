#include "transport/ib/work.h"

#include <assert.h>

static_assert(IB_REMOTE_RANGE - IB_REMOTE_KEY == IB_LOCAL_RANGE - IB_LOCAL_KEY &&
		      IB_REMOTE_RIGHTS - IB_REMOTE_KEY == IB_LOCAL_RIGHTS - IB_LOCAL_KEY,
	      "the two sets are in the same order");

enum ib_status ib_resolve_remote(const struct ib_memory *memory, struct ib_sge span,
				 enum ib_access access, void **bytes)
{
	enum ib_status status;

	/* An empty transfer needs no valid key (IBA C9-88). */
	*bytes = NULL;
	if (!span.length)
		return IB_OK;
	status = memory->resolve(memory, span, access, bytes);
	return status == IB_OK ? IB_OK : status - IB_LOCAL_KEY + IB_REMOTE_KEY;
}

NOINLINE enum ib_status ib_resolve_any_slice(const struct ib_memory *memory,
					     struct ib_sge_list list, struct ib_slice slice,
					     enum ib_access access, struct iovec *parts,
					     unsigned *part_count)
{
	*part_count = 0;
	for (unsigned i = 0; i < list.count && slice.length; i++) {
		struct ib_sge span = list.sges[i];
		enum ib_status status;

		if (slice.offset >= span.length) {
			slice.offset -= span.length;
			continue;
		}
		span.address += slice.offset;
		span.length -= slice.offset;
		if (span.length > slice.length)
			span.length = slice.length;
		status = memory->resolve(memory, span, access, &parts[*part_count].iov_base);
		if (status != IB_OK)
			return status;
		parts[(*part_count)++].iov_len = span.length;
		slice = (struct ib_slice){ 0, slice.length - span.length };
	}
	return slice.length ? IB_LOCAL_LENGTH : IB_OK;
}
