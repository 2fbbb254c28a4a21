// A replica of bulk.go. The files 0 and 1 in DIR have the bytes that take turns.
#include "child.h"

int main(int argc, char **argv) {
	must(argc == 5, "usage: replica JOIN BYTES TRANSFERS DIR");
	size_t size = (size_t)atoi(argv[2]);
	char *contents[2], line[4096];
	for (int i = 0; i < 2; i++) {
		snprintf(line, sizeof line, "%s/%d", argv[4], i);
		FILE *file = fopen(line, "rb");
		contents[i] = malloc(size);
		if (!file || !contents[i] || fread(contents[i], 1, size, file) != size || fclose(file))
			fail(line);
	}
	collage_node node = start(argv[1]);
	collage_value value;
	collage_replica replica;
	ok(collage_value_new(&value));
	ok(collage_map(node, "value", value, 0, COLLAGE_FOREVER, &replica));
	for (int i = 0; i < atoi(argv[3]); i++) {
		collage_array array;
		puts("true");
		ok(collage_replica_sync(replica, COLLAGE_NEXT, COLLAGE_FOREVER, NULL));
		ok(collage_get_array(value, "Data", &array));
		printf("%lld\n", (long long)nanoseconds(CLOCK_REALTIME));
		must(fgets(line, sizeof line, stdin), "the harness is gone");
		must(array.count == size && memcmp(array.data, contents[i % 2], size) == 0, "wrong bytes");
	}
	finish(node);
	return 0;
}
