// Stamps barrier rounds, as barrier.go does.
#include "child.h"

int main(int argc, char **argv) {
	must(argc == 7, "usage: rounds JOIN RANK PROCESSES WARMUP ROUNDS DIR");
	int rank = atoi(argv[2]), processes = atoi(argv[3]), warmup = atoi(argv[4]);
	size_t count = (size_t)warmup + atoi(argv[5]) + 1;
	int64_t *stamps = new_stamps(count);
	collage_node node = start(argv[1]);
	collage_barrier swap;
	if (rank == 0) {
		collage_value about;
		const char *address;
		ok(collage_barrier_new(node, "swap", processes, NULL, &swap));
		ok(collage_value_new(&about));
		ok(collage_node_describe(node, about));
		ok(collage_get_string(about, "Addr", &address, NULL));
		printf("\"%s\"\n", address);
	} else {
		ok(collage_barrier_map(node, "swap", 0, COLLAGE_FOREVER, &swap));
	}
	ok(collage_barrier_enter(swap, COLLAGE_FOREVER, NULL)); // all have mapped
	for (size_t i = 0; i < count; i++) {
		collage_round round;
		stamps[i] = nanoseconds(CLOCK_REALTIME);
		ok(collage_barrier_enter(swap, COLLAGE_FOREVER, &round));
		must(round.number == i + 2 && round.entered == (size_t)processes, "a round was skipped, or not full");
	}
	write_stamps(argv[6], rank, stamps + warmup, count - warmup);
	free(stamps);
	finish(node);
	return 0;
}
