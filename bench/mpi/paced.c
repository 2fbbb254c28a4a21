// Enters MPI_Barrier at 60 Hz on the schedule of paced.go, and leaves the same stamps.
// usage: paced FRAMES DIR
#include "start.h"

int main(int argc, char **argv) {
	if (argc != 3) {
		fputs("usage: paced FRAMES DIR\n", stderr);
		return 2;
	}
	int frames = atoi(argv[1]), size;
	int64_t *stamps = new_stamps(2 * frames + 1);

	int rank = start(&argc, &argv);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	MPI_Barrier(MPI_COMM_WORLD);
	int64_t begin = nanoseconds(CLOCK_REALTIME), used = nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
	for (int i = 0; i < frames; i++) {
		int64_t due = begin + i * (int64_t)16666666 + 2000000 + (i + rank) % size * (int64_t)9000000 / (size - 1);
		struct timespec until = {due / 1000000000, due % 1000000000};
		while (clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &until, NULL)) {
		}
		stamps[2 * i] = nanoseconds(CLOCK_REALTIME);
		MPI_Barrier(MPI_COMM_WORLD);
		stamps[2 * i + 1] = nanoseconds(CLOCK_REALTIME);
	}
	stamps[2 * frames] = nanoseconds(CLOCK_PROCESS_CPUTIME_ID) - used;
	write_stamps(argv[2], rank, stamps, 2 * frames + 1);
	MPI_Finalize();
	return 0;
}
