#include <mpi.h>
#ifdef __linux__
#include <signal.h>
#include <sys/prctl.h>
#endif

#include "stamps.h"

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
