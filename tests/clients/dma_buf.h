/* What the programs that register a dma-buf share: a memfd, ordinary memory, and their bytes. */
#pragma once

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	OFFSET = 1 << 16, /* of the region in the dma-buf */
	LENGTH = 1 << 20,
};

struct buffers {
	int fd;
	char *base;   /* the dma-buf's address for the library. As with a GPU, the CPU cannot use it
		       */
	char *region; /* the region's bytes, for checking */
	char *ordinary;
};

static char *map(int protection, int fd)
{
	char *bytes = mmap(NULL, OFFSET + LENGTH, protection,
			   fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);

	if (bytes == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");
	return bytes;
}

static struct buffers buffers_create(void)
{
	int fd = memfd_create("stand-in", 0);

	if (fd < 0 || ftruncate(fd, OFFSET + LENGTH))
		err(EXIT_FAILURE, "a memfd");
	return (struct buffers){ fd, map(PROT_NONE, -1), map(PROT_READ | PROT_WRITE, fd) + OFFSET,
				 map(PROT_READ | PROT_WRITE, -1) };
}

static void fill(char *bytes, int seed)
{
	for (int at = 0; at < LENGTH; at++)
		bytes[at] = (char)(seed + at % 101);
}

static void verify(const struct buffers *buffers, const char *what)
{
	if (memcmp(buffers->region, buffers->ordinary, LENGTH) != 0)
		errx(EXIT_FAILURE, "the bytes %s the dma-buf are wrong", what);
	printf("%d bytes %s the dma-buf verified\n", LENGTH, what);
}
