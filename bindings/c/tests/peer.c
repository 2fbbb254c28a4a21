/* A master or a replica of the object "shared", which test/bindings compares with those of other languages.
 * Each "step" makes random edits, or syncs to the version that it is given, and answers with a line for each part. */
#define _POSIX_C_SOURCE 200809L
#include <inttypes.h>

#include "check.h"

enum { PATH = 2048 };

static uint64_t state = 1;

static uint64_t next(void) {
	state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
	return state ^ state >> 32;
}

static size_t below(size_t n) { return (size_t)(next() % n); }

static const char *join(char *to, const char *path, const char *step) {
	CHECK(snprintf(to, PATH, "%s%s%s", path, *path ? "." : "", step) < PATH);
	return to;
}

static void hex(FILE *out, const void *data, size_t size) {
	for (size_t i = 0; i < size; i++)
		fprintf(out, "%02x", ((const unsigned char *)data)[i]);
}

static void dump(FILE *out, collage_value v, const char *path, const char *label) {
	char below_path[PATH], below_label[PATH], step[PATH];
	collage_info info;
	const collage_key *keys = NULL;
	collage_array array;
	const char *text = NULL;
	size_t count = 0;
	int64_t whole = 0;
	int32_t nanoseconds = 0;
	uint64_t bits = 0;
	double real = 0;
	bool on = false;

	OK(collage_get_info(v, path, &info));
	fprintf(out, "\n%s <%s> ", label, info.type);
	switch (info.kind) {
	case COLLAGE_BOOL: OK(collage_get_bool(v, path, &on)); fprintf(out, "bool %d", on); break;
	case COLLAGE_INT: OK(collage_get_int(v, path, &whole)); fprintf(out, "int %" PRId64, whole); break;
	case COLLAGE_UINT: OK(collage_get_uint(v, path, &bits)); fprintf(out, "int %" PRIu64, bits); break;
	case COLLAGE_FLOAT: OK(collage_get_float(v, path, &real)); fputs("float ", out); hex(out, &real, sizeof real); break;
	case COLLAGE_STRING: OK(collage_get_string(v, path, &text, &count)); fputs("string ", out); hex(out, text, count); break;
	case COLLAGE_TIME: OK(collage_get_time(v, path, &whole, &nanoseconds)); fprintf(out, "time %" PRId64 " %d", whole, nanoseconds / 1000); break;
	case COLLAGE_ARRAY:
		OK(collage_get_array(v, path, &array));
		fprintf(out, "array %zu ", array.count);
		hex(out, array.data, array.count * array.stride);
		break;
	case COLLAGE_LIST:
		fputs("list", out);
		for (size_t i = 0; i < info.length; i++) {
			snprintf(step, sizeof step, "%zu", i);
			dump(out, v, join(below_path, path, step), join(below_label, label, step));
		}
		break;
	case COLLAGE_MAP:
		fputs("map", out);
		OK(collage_get_keys(v, path, &keys, &count));
		for (size_t i = 0; i < count; i++) {
			snprintf(step, sizeof step, "%s%s", keys[i].kind == COLLAGE_STRING ? "'" : "", keys[i].text);
			dump(out, v, join(below_path, path, keys[i].step), join(below_label, label, step));
		}
		break;
	default: fputs(info.kind == COLLAGE_NULL ? "null" : "other", out);
	}
}

static void replace(collage_value v, const char *path) {
	static const collage_array shapes[] = {{NULL, 0, 1, "u8"}, {NULL, 0, 8, "i64"}, {NULL, 0, 6, "[3]u16"}, {NULL, 0, 9, "{A [2]i32, B u8}"}};
	uint64_t bytes[400];
	collage_array array = shapes[below(4)];
	for (size_t i = 0; i < sizeof bytes / sizeof *bytes; i++)
		bytes[i] = next();
	array.data = bytes;
	array.count = below(300);
	switch (below(12)) {
	case 0: OK(collage_set_null(v, path)); break;
	case 1: OK(collage_set_bool(v, path, below(2))); break;
	case 2: OK(collage_set_int(v, path, -(int64_t)(next() >> (1 + below(63))))); break;
	case 3: OK(collage_set_uint(v, path, next())); break;
	case 4: OK(collage_set_float(v, path, (double)below(1000) / 7)); break;
	case 5: OK(collage_set_string(v, path, (const char *)bytes, below(9))); break;
	case 6: OK(collage_set_time(v, path, (int64_t)below(2000000000), (int32_t)below(1000000000))); break;
	case 7: OK(collage_set_type(v, path, below(2) ? "shape" : "")); break;
	case 8: OK(collage_set_length(v, path, below(4))); break;
	case 9: OK(collage_set_map(v, path)); break;
	default: OK(collage_set_array(v, path, &array));
	}
}

static void edit(collage_value v, const char *path) {
	static const char *const steps[] = {"a", "b", "c", "\"d.e\"", "\"\"", "7", "-2", "\"8\"", "\"\\303\\251\""};
	char below_path[PATH], step[32];
	collage_info info;
	collage_array array;
	const bool exists = collage_get_info(v, path, &info) == COLLAGE_OK;
	if (!exists || (*path && below(6) == 0)) {
		if (exists && below(3) == 0)
			OK(collage_remove(v, path));
		else
			replace(v, path);
	} else if (info.kind == COLLAGE_MAP) {
		edit(v, join(below_path, path, steps[below(sizeof steps / sizeof *steps)]));
	} else if (info.kind == COLLAGE_LIST) {
		snprintf(step, sizeof step, "%zu", below(info.length + 1));
		edit(v, join(below_path, path, step));
	} else if (info.kind == COLLAGE_ARRAY && info.length > 0) {
		OK(collage_get_array(v, path, &array));
		((unsigned char *)array.data)[below(array.count * array.stride)]++;
	} else {
		replace(v, path);
	}
}

int main(int argc, char **argv) {
	const bool is_master = argc > 1 && strcmp(argv[1], "master") == 0;
	collage_node node;
	collage_value shared, message;
	collage_master master = {0};
	collage_replica replica = {0};
	collage_handler handler;
	collage_request request;
	uint64_t version = 0;

	OK(collage_node_start(NULL, PATIENCE, &node));
	OK(collage_value_new(&shared));
	OK(collage_value_new(&message));
	OK(collage_set_map(shared, ""));
	OK(is_master ? collage_register(node, "shared", shared, NULL, &master) : collage_map(node, "shared", shared, 0, PATIENCE, &replica));
	OK(collage_handle(node, "step", &handler));
	puts("ready");
	fflush(stdout);
	for (;;) {
		char *lines = NULL;
		size_t size = 0;
		OK(collage_handler_next(handler, message, PATIENCE, NULL, &request));
		OK(collage_get_uint(message, "", &version));
		if (version == 0)
			break;
		for (int i = 0; is_master && i < 12; i++)
			edit(shared, "");
		OK(is_master ? collage_master_commit(master, PATIENCE, &version) : collage_replica_sync(replica, version, PATIENCE, &version));
		FILE *out = open_memstream(&lines, &size);
		dump(out, shared, "", "$");
		fclose(out);
		OK(collage_set_null(message, ""));
		OK(collage_set_uint(message, "Version", version));
		OK(collage_set_string(message, "Lines", lines, size));
		OK(collage_request_reply(request, message));
		free(lines);
	}
	OK(collage_request_reply(request, message));
	OK(collage_handler_close(handler));
	OK(is_master ? collage_master_close(master) : collage_replica_close(replica));
	OK(collage_value_close(shared));
	OK(collage_value_close(message));
	OK(collage_node_close(node));
	return 0;
}
