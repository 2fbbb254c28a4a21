// What a child of the harness needs. It answers in JSON on standard output, and ends with its standard input.
#include <collage.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../mpi/stamps.h"

static void must(bool holds, const char *what) {
	if (!holds) {
		fprintf(stderr, "%s\n", what);
		exit(1);
	}
}

static void ok(collage_status status) { must(status == COLLAGE_OK, collage_message()); }

static void finish(collage_node node) {
	puts("true");
	while (getchar() != EOF) {}
	ok(collage_node_close(node));
}

// start joins the address unless that is empty, and keeps to TCP.
static collage_node start(const char *address) {
	char join[300];
	snprintf(join, sizeof join, "join=%s", address);
	collage_node node;
	setvbuf(stdout, NULL, _IOLBF, 0);
	ok(collage_node_start((const char *[]){"no-shared-memory", join, NULL}, COLLAGE_FOREVER, &node));
	return node;
}
