// Stamps rounds of MPI_Barrier, each after an MPI_Bcast of BYTES if that is not 0, as barrier.go stamps ours.
// usage: rounds WARMUP ROUNDS BYTES DIR
#include "start.h"

int main(int argc, char **argv) {
	unsigned char frame[4096];
	if (argc != 5 || (size_t)atoi(argv[3]) > sizeof frame) {
		fputs("usage: rounds WARMUP ROUNDS BYTES DIR\n", stderr);
		return 2;
	}
	int warmup = atoi(argv[1]), rounds = atoi(argv[2]), bytes = atoi(argv[3]);
	size_t count = (size_t)warmup + rounds + 1;
	int64_t *stamps = new_stamps(count);

	int rank = start(&argc, &argv);
	for (size_t i = 0; i < count; i++) {
		stamps[i] = nanoseconds(CLOCK_REALTIME);
		if (bytes) {
			for (int k = 0; rank == 0 && k < bytes; k++)
				frame[k] = i + k;
			MPI_Bcast(frame, bytes, MPI_BYTE, 0, MPI_COMM_WORLD);
			for (int k = 0; rank != 0 && k < bytes; k++)
				if (frame[k] != (unsigned char)(i + k))
					MPI_Abort(MPI_COMM_WORLD, 1);
		}
		MPI_Barrier(MPI_COMM_WORLD);
	}
	write_stamps(argv[4], rank, stamps + warmup, count - warmup);
	MPI_Finalize();
	return 0;
}
