/*
 * Rounds of one all-to-all and many small allreduces, as an iterative solver does. Every result is
 * compared. Rank 0 prints the seconds that the rounds took, after one that connects the ranks.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	ROUNDS = 20,
	REDUCTIONS = 20,
	BLOCK_SIZE = 32 * 1024, /* from each rank to each */
};

static void expect(int is_right)
{
	if (!is_right)
		MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

static void run_round(int round, int rank, int ranks, char *out, char *in)
{
	char wanted[BLOCK_SIZE];

	for (int peer = 0; peer < ranks; peer++)
		memset(out + (size_t)peer * BLOCK_SIZE, round + rank * 3 + peer, BLOCK_SIZE);
	MPI_Alltoall(out, BLOCK_SIZE, MPI_BYTE, in, BLOCK_SIZE, MPI_BYTE, MPI_COMM_WORLD);
	for (int peer = 0; peer < ranks; peer++) {
		memset(wanted, round + peer * 3 + rank, BLOCK_SIZE);
		expect(!memcmp(in + (size_t)peer * BLOCK_SIZE, wanted, BLOCK_SIZE));
	}
	for (int i = 0; i < REDUCTIONS; i++) {
		int sum;

		MPI_Allreduce(&i, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
		expect(sum == i * ranks);
	}
}

int main(int argc, char **argv)
{
	double began;
	int ranks;
	int rank;

	MPI_Init(&argc, &argv);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	char *out = calloc(ranks, BLOCK_SIZE);
	char *in = calloc(ranks, BLOCK_SIZE);
	if (!out || !in)
		abort();

	run_round(0, rank, ranks, out, in);
	began = MPI_Wtime();
	for (int round = 1; round <= ROUNDS; round++)
		run_round(round, rank, ranks, out, in);
	if (rank == 0)
		printf("%f\n", MPI_Wtime() - began);
	MPI_Finalize();
	free(in);
	free(out);
	return EXIT_SUCCESS;
}
