// What the C programs share: the clock, and the files that rounds.go reads.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static void fail(const char *what) {
	perror(what);
	exit(1);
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
