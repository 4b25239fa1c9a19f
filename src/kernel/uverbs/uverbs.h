/* The two ways in which a program sends commands to a device node. See struct file_ops. */
#pragma once

#include <sys/types.h>

ssize_t uverbs_write(int fd, const void *bytes, size_t size);
int uverbs_ioctl(int fd, void *argument);
