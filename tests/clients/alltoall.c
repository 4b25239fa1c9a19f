/*
 * Usage: alltoall [LONGEST]
 * An MPI all-to-all at several sizes. Each rank compares every byte and prints how many came.
 */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

enum {
	LONGEST = (1 << 20) + 7
};

static uint8_t byte_at(int from, int to, int length, int offset)
{
	return (uint8_t)(from * 89 + to * 37 + length + offset % 251);
}

static void exchange(int rank, int ranks, int length, uint8_t *out, uint8_t *in)
{
	for (int peer = 0; peer < ranks; peer++)
		for (int i = 0; i < length; i++)
			out[peer * length + i] = byte_at(rank, peer, length, i);

	MPI_Alltoall(out, length, MPI_BYTE, in, length, MPI_BYTE, MPI_COMM_WORLD);

	for (int peer = 0; peer < ranks; peer++) {
		for (int i = 0; i < length; i++) {
			if (in[peer * length + i] == byte_at(peer, rank, length, i))
				continue;
			fprintf(stderr, "byte %d of %d from rank %d is wrong\n", i, length, peer);
			MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
		}
	}
}

static void print_cost(int rank)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	printf("cost of rank %d: %ld us, %ld KiB\n", rank, (long)clock(), usage.ru_maxrss);
}

int main(int argc, char **argv)
{
	static const int lengths[] = { 1, 100, 8929, 100001, LONGEST };
	long longest = argc > 1 ? strtol(argv[1], NULL, 10) : LONGEST;
	long from_others = 0;
	int ranks;
	int rank;

	MPI_Init(&argc, &argv);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	uint8_t *out = calloc(ranks, longest);
	uint8_t *in = calloc(ranks, longest);
	if (!out || !in)
		abort();

	for (size_t i = 0; i < sizeof(lengths) / sizeof(lengths[0]) && lengths[i] <= longest; i++) {
		exchange(rank, ranks, lengths[i], out, in);
		from_others += (long)lengths[i] * (ranks - 1);
	}
	printf("rank %d verified %ld bytes from other ranks\n", rank, from_others);
	MPI_Finalize();
	print_cost(rank);
	free(in);
	free(out);
	return EXIT_SUCCESS;
}
