#include "nic/core/udata.h"

#include <errno.h>
#include <string.h>

#include "util/bits.h"
#include "util/log.h"

int udata_expect_nothing(const struct udata *udata)
{
	if (!is_all_zero(udata->request, udata->request_size))
		return refuse(EOPNOTSUPP, "this command takes no driver data");
	return 0;
}

int udata_read(const struct udata *udata, void *request, size_t size, size_t minimum)
{
	size_t known = MIN_OF(size, udata->request_size);

	if (udata->request_size < minimum)
		return refuse(EINVAL, "%zu bytes of driver data are fewer than the %zu needed",
			      udata->request_size, minimum);
	if (udata->request_size > size &&
	    !is_all_zero((const char *)udata->request + size, udata->request_size - size))
		return refuse(EOPNOTSUPP, "driver data past the first %zu bytes must be zero",
			      size);
	memset(request, 0, size);
	if (known)
		memcpy(request, udata->request, known);
	return 0;
}

void udata_reply(struct udata *udata, const void *reply, size_t size)
{
	udata->reply_used = udata->reply_size;
	if (udata->reply_size)
		memcpy(udata->reply, reply, MIN_OF(size, udata->reply_size));
}
