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
