// What the MPI programs share: the clock, and the files that rounds.go reads.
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

// start returns the rank. MPI's default error handler aborts the job.
static int start(int *argc, char ***argv) {
#ifdef __linux__
	prctl(PR_SET_PDEATHSIG, SIGKILL); // a rank would spin on after a killed mpirun
#endif
	int rank;
	MPI_Init(argc, argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	return rank;
}

static int64_t nanoseconds(clockid_t clock) {
	struct timespec now;
	clock_gettime(clock, &now);
	return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static int64_t *new_stamps(size_t count) {
	int64_t *stamps = calloc(count, sizeof *stamps);
	if (!stamps)
		fail("calloc");
	return stamps;
}

static void write_stamps(const char *dir, int rank, const int64_t *stamps, size_t count) {
	char path[4096];
	snprintf(path, sizeof path, "%s/stamps.%d", dir, rank);
	FILE *file = fopen(path, "wb");
	if (!file || fwrite(stamps, sizeof *stamps, count, file) != count || fclose(file))
		fail(path);
}
