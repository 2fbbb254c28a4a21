// Stamps rounds of MPI_Barrier as barrier.go stamps ours. rounds.go reads the files.
// usage: barrier WARMUP ROUNDS DIR
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#ifdef __linux__
#include <signal.h>
#include <sys/prctl.h>
#endif

static void fail(const char *what) {
	perror(what);
	exit(1);
}

int main(int argc, char **argv) {
#ifdef __linux__
	prctl(PR_SET_PDEATHSIG, SIGKILL); // a rank would spin on after a killed mpirun
#endif
	if (argc != 4) {
		fputs("usage: barrier WARMUP ROUNDS DIR\n", stderr);
		return 2;
	}
	int warmup = atoi(argv[1]), rounds = atoi(argv[2]), rank;
	size_t count = (size_t)warmup + rounds + 1;
	int64_t *stamps = calloc(count, sizeof *stamps);
	if (!stamps)
		fail("calloc");

	// MPI's default error handler aborts the job.
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	for (size_t i = 0; i < count; i++) {
		struct timespec now;
		clock_gettime(CLOCK_REALTIME, &now);
		stamps[i] = (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
		MPI_Barrier(MPI_COMM_WORLD);
	}

	char path[4096];
	snprintf(path, sizeof path, "%s/stamps.%d", argv[3], rank);
	FILE *file = fopen(path, "wb");
	count -= warmup;
	if (!file || fwrite(stamps + warmup, sizeof *stamps, count, file) != count || fclose(file))
		fail(path);
	MPI_Finalize();
	return 0;
}
