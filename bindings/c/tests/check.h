/* What the tests share. test/bindings builds and runs them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <collage.h>

enum { PATIENCE = 30000 };

static inline void check_at(bool holds, const char *what, const char *file, int line) {
	if (!holds) {
		fprintf(stderr, "%s:%d: %s\nthe last message: %s\n", file, line, what, collage_message());
		abort();
	}
}

#define CHECK(condition) check_at(condition, #condition, __FILE__, __LINE__)
#define OK(call) CHECK((call) == COLLAGE_OK)
#define FAILS(call, status, words) CHECK((call) == (status) && strstr(collage_message(), words))
