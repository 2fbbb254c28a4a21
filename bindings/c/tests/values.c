/* Values and handles, without a node. */
#include "check.h"

typedef struct { float position[3]; uint16_t bone, flags; } vertex;
static const char layout[] = "{Position [3]f32, Bone u16, \"odd.name\" u16}";

static void scalars(collage_value v) {
	int64_t i = 0, seconds = 0;
	int32_t nanoseconds = 0;
	uint64_t u = 0;
	double f = 0;
	bool on = true;
	const char *text = NULL, *again = NULL;
	size_t length = 0;
	collage_id id;

	OK(collage_set_int(v, "a.b.least", INT64_MIN));
	OK(collage_get_int(v, "a.b.least", &i));
	CHECK(i == INT64_MIN);
	FAILS(collage_get_uint(v, "a.b.least", &u), COLLAGE_TYPE, "a.b.least is -9223372036854775808, and not a uint64_t");
	OK(collage_set_uint(v, "most", UINT64_MAX));
	OK(collage_get_uint(v, "most", &u));
	CHECK(u == UINT64_MAX);
	FAILS(collage_get_float(v, "most", &f), COLLAGE_TYPE, "most");
	OK(collage_set_float(v, "half", 0.5));
	FAILS(collage_get_int(v, "half", &i), COLLAGE_TYPE, "0.5");
	CHECK(i == INT64_MIN);
	OK(collage_set_null(v, "none"));
	OK(collage_get_bool(v, "none", &on));
	CHECK(!on);

	OK(collage_set_string(v, "\"x.y\"", "a\0b", 3));
	OK(collage_get_string(v, "\"x.y\"", &text, &length));
	OK(collage_get_string(v, "\"x.y\"", &again, NULL));
	CHECK(length == 3 && memcmp(text, "a\0b", 4) == 0 && again == text);
	OK(collage_set_string(v, "copy", text, length)); /* from the value's own memory */
	OK(collage_set_time(v, "when", -1, 5));
	OK(collage_get_time(v, "when", &seconds, &nanoseconds));
	CHECK(seconds == -1 && nanoseconds == 5);
	FAILS(collage_get_id(v, "copy", &id), COLLAGE_TYPE, "not an id");

	FAILS(collage_get_int(v, "a.c.d", &i), COLLAGE_NOT_FOUND, "a has no \"c\"");
	FAILS(collage_get_int(v, "a..b", &i), COLLAGE_INVALID, "empty step");
	FAILS(collage_set_int(v, "half.x", 1), COLLAGE_NOT_FOUND, "half has no");
	FAILS(collage_get_int(v, NULL, &i), COLLAGE_INVALID, "path is NULL");
	FAILS(collage_get_int(v, "none", NULL), COLLAGE_INVALID, "result is NULL");
	FAILS(collage_set_string(v, "s", "x", (size_t)-1), COLLAGE_INVALID, "more than");
}

static void containers(collage_value v) {
	collage_info info;
	const collage_key *keys = NULL;
	size_t count = 0;
	int64_t i = 0;

	FAILS(collage_set_int(v, "list.0", 1), COLLAGE_NOT_FOUND, "neither a list nor a map");
	OK(collage_set_length(v, "list", 1));
	OK(collage_set_int(v, "list.1.n", 7));
	FAILS(collage_set_int(v, "list.3", 1), COLLAGE_NOT_FOUND, "list has 2 items");
	FAILS(collage_set_length(v, "list", (size_t)1 << 30), COLLAGE_FAILED, "at most");
	OK(collage_set_type(v, "list.1", "phong"));
	OK(collage_remove(v, "list.0"));
	OK(collage_copy(v, "other", v, "list.0"));
	OK(collage_set_int(v, "list.0.n", 8));
	OK(collage_get_info(v, "other", &info));
	OK(collage_get_int(v, "other.n", &i));
	CHECK(info.kind == COLLAGE_MAP && info.length == 1 && strcmp(info.type, "phong") == 0 && info.pointee == -1 && i == 7);

	OK(collage_set_map(v, "keys"));
	OK(collage_set_int(v, "keys.7", 1));
	OK(collage_set_int(v, "keys.\"7\"", 2));
	OK(collage_get_keys(v, "keys", &keys, &count));
	CHECK(count == 2 && keys[0].kind == COLLAGE_STRING && strcmp(keys[0].step, "\"7\"") == 0 && strcmp(keys[0].text, "7") == 0);
	CHECK(keys[1].kind == COLLAGE_INT && strcmp(keys[1].step, "7") == 0);
}

static void arrays(collage_value v) {
	vertex mesh[2] = {{{1, 2, 3}, 4, 5}, {{6, 7, 8}, 9, 10}};
	collage_array given = {mesh, 2, sizeof mesh[0], layout}, got, kept;
	collage_field field;
	collage_pin pin;
	double f = 0;

	OK(collage_set_array(v, "mesh", &given));
	OK(collage_get_array(v, "mesh", &got));
	CHECK(got.count == 2 && got.stride == sizeof mesh[0] && strcmp(got.layout, layout) == 0);
	CHECK(got.data != mesh && memcmp(got.data, mesh, sizeof mesh) == 0);
	((vertex *)got.data)[1].position[2] = 11;
	OK(collage_get_float(v, "mesh.1.Position.2", &f));
	CHECK(f == 11);
	OK(collage_layout_field(got.layout, "\"odd.name\"", &field));
	CHECK(strcmp(field.type, "u16") == 0 && field.count == 1 && field.offset == offsetof(vertex, flags));
	FAILS(collage_layout_field(got.layout, "", &field), COLLAGE_TYPE, "several types");
	FAILS(collage_layout_field("{x float}", "x", &field), COLLAGE_INVALID, "at \"float}\"");
	FAILS(collage_set_int(v, "mesh.0.Bone", 70000), COLLAGE_TYPE, "fits u16");

	OK(collage_pin_array(v, "mesh", &kept, &pin));
	OK(collage_set_int(v, "mesh.0.Bone", 12));
	OK(collage_set_length(v, "mesh", 3));
	OK(collage_get_array(v, "mesh", &got));
	CHECK(got.count == 3 && ((vertex *)got.data)[0].bone == 12 && ((vertex *)got.data)[2].bone == 0);
	OK(collage_remove(v, "mesh"));
	CHECK(((vertex *)kept.data)[0].bone == 12 && strcmp(kept.layout, layout) == 0);
	OK(collage_pin_close(pin));

	given.stride++;
	FAILS(collage_set_array(v, "mesh", &given), COLLAGE_INVALID, "padding");
	given.stride--;
	given.count = (size_t)-1 / 8;
	FAILS(collage_set_array(v, "mesh", &given), COLLAGE_INVALID, "more than");
}

static void handles(collage_value v) {
	const collage_value null = {0}, made_up = {UINT64_MAX};
	const collage_node wrong = {v.id};
	collage_value closed, next;
	char long_path[3000];
	int64_t i = 0;

	OK(collage_value_new(&closed));
	OK(collage_value_close(closed));
	OK(collage_value_new(&next));
	FAILS(collage_set_null(closed, ""), COLLAGE_BAD_HANDLE, "value was closed");
	FAILS(collage_value_close(closed), COLLAGE_BAD_HANDLE, "closed");
	FAILS(collage_set_null(null, ""), COLLAGE_BAD_HANDLE, "null handle");
	FAILS(collage_set_null(made_up, ""), COLLAGE_BAD_HANDLE, "never made");
	FAILS(collage_node_close(wrong), COLLAGE_BAD_HANDLE, "got that of a value, want that of a node");
	FAILS(collage_value_new(NULL), COLLAGE_INVALID, "NULL");
	OK(collage_value_close(next));

	for (size_t at = 0; at < sizeof long_path; at += 2)
		memcpy(long_path + at, "k.", 2);
	long_path[sizeof long_path - 1] = 0;
	FAILS(collage_set_int(v, long_path, 1), COLLAGE_INVALID, "128 deep");
	FAILS(collage_get_int(v, "k", &i), COLLAGE_NOT_FOUND, "no \"k\"");
}

/* With an argument it breaks a rule, which the sanitizers must notice. */
int main(int argc, char **argv) {
	collage_value v;
	const char *text = NULL;
	OK(collage_value_new(&v));
	scalars(v);
	containers(v);
	arrays(v);
	handles(v);
	OK(collage_get_string(v, "copy", &text, NULL));
	if (argc > 1 && strcmp(argv[1], "leak") == 0)
		return collage_get_string(v, "none", &text, NULL) || collage_get_string(v, "copy", &text, NULL);
	OK(collage_value_close(v));
	return argc > 1 ? text[0] : 0;
}
