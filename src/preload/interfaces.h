/* For the wrapper of ioctl(). */
#pragma once

#include <linux/sockios.h>
#include <stdbool.h>

static inline bool is_interface_request(unsigned long request)
{
	return request >= SIOCGIFNAME && request <= SIOCETHTOOL;
}

/* Does what ioctl() does, for such a request. */
int interface_ioctl(int fd, unsigned long request, void *argument);
