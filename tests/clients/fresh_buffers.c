/*
 * Two MPI ranks allocate, send and free large buffers in a loop, so that new memory keeps turning
 * up at addresses that a registration cache has seen. Each compares every byte.
 */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
	ROUNDS = 24,
	USES = 2, /* of each buffer: the second finds its registration in the cache */
	MIB = 1 << 20,
};

/* glibc maps the longest for itself, and takes the others from a heap that it trims. */
static const int lengths[] = { 33 * MIB, MIB + 5, 3 * MIB };

static uint8_t byte_at(int message, int offset)
{
	return (uint8_t)(message * 41 + offset % 251);
}

/* Returns how many bytes came. */
static long pass(int rank, int message, uint8_t *bytes, int length)
{
	if (message % 2 == rank) {
		for (int i = 0; i < length; i++)
			bytes[i] = byte_at(message, i);
		MPI_Send(bytes, length, MPI_BYTE, !rank, 0, MPI_COMM_WORLD);
		return 0;
	}
	MPI_Recv(bytes, length, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	for (int i = 0; i < length; i++) {
		if (bytes[i] == byte_at(message, i))
			continue;
		fprintf(stderr, "byte %d of %d in message %d is wrong\n", i, length, message);
		MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
	}
	return length;
}

int main(int argc, char **argv)
{
	long from_other = 0;
	int rank;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	for (int round = 0; round < ROUNDS; round++) {
		int length = lengths[round % 3];
		int is_mapped = round % 4 == 3;
		uint8_t *bytes = is_mapped ? mmap(NULL, length, PROT_READ | PROT_WRITE,
						  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
					   : malloc(length);

		if (!bytes || bytes == MAP_FAILED)
			abort();
		for (int use = 0; use < USES; use++)
			from_other += pass(rank, round * USES + use, bytes, length);
		if (is_mapped)
			munmap(bytes, length);
		else
			free(bytes);
	}
	printf("rank %d verified %ld bytes from other ranks\n", rank, from_other);
	MPI_Finalize();
	return EXIT_SUCCESS;
}
