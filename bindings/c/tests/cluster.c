/* Objects, barriers, commands and threads, between nodes of this process. The argument is the address of a Go node with a scene. */
#define _POSIX_C_SOURCE 200809L
#include <pthread.h>

#include "check.h"

static collage_node app, tile;

static collage_value new_value(void) {
	collage_value v;
	OK(collage_value_new(&v));
	return v;
}

static int64_t number(collage_value v, const char *path) {
	int64_t n = 0;
	OK(collage_get_int(v, path, &n));
	return n;
}

static void start(void) {
	const char *const first[] = {"-co-name=app", "no-shared-memory", NULL}, *const wrong[] = {"jion=x", NULL};
	const char *const nobody[] = {"join=pipe://nobody", NULL}, *address = NULL;
	collage_value about = new_value();
	FAILS(collage_node_start(wrong, PATIENCE, &app), COLLAGE_INVALID, "no setting \"jion\"");
	FAILS(collage_node_start(nobody, 20, &app), COLLAGE_TIMEOUT, "nobody");
	OK(collage_node_start(first, PATIENCE, &app));
	OK(collage_node_describe(app, about));
	OK(collage_get_string(about, "Addr", &address, NULL));
	CHECK(setenv("CO_JOIN", address, 1) == 0 && setenv("CO_NAME", "tile", 1) == 0);
	OK(collage_node_start(NULL, PATIENCE, &tile));
	CHECK(unsetenv("CO_JOIN") == 0 && unsetenv("CO_NAME") == 0);
	OK(collage_node_describe(tile, about));
	OK(collage_get_string(about, "Peers.0.Name", &address, NULL));
	CHECK(strcmp(address, "app") == 0);
	OK(collage_value_close(about));
}

static void objects(void) {
	collage_value sent = new_value(), seen = new_value(), offered = new_value();
	collage_array points = {NULL, 1000, 12, "{X f32, Y f32, Z f32}"}, before, after;
	const collage_master_options options = {1, 5};
	const collage_change *changes = NULL;
	collage_master master, second;
	collage_replica replica, writable;
	collage_state state;
	uint64_t version = 0;
	size_t count = 0;

	OK(collage_set_array(sent, "Points", &points));
	OK(collage_set_int(sent, "Frame", 1));
	OK(collage_register(app, "scene", sent, &options, &master));
	FAILS(collage_register(app, "again", sent, NULL, &second), COLLAGE_BUSY, "that of a master");
	FAILS(collage_register(app, "scene", seen, &options, &second), COLLAGE_EXISTS, "scene");
	FAILS(collage_map(tile, "nothing", seen, 0, 20, &replica), COLLAGE_TIMEOUT, "nothing");
	FAILS(collage_map(tile, "scene", seen, 64, PATIENCE, &replica), COLLAGE_INVALID, "flags");
	OK(collage_map(tile, "scene", seen, COLLAGE_TRACK_CHANGES, PATIENCE, &replica));
	FAILS(collage_set_int(seen, "Frame", 2), COLLAGE_INVALID, "not writable");
	FAILS(collage_replica_sync(replica, COLLAGE_NEXT, 0, NULL), COLLAGE_TIMEOUT, "scene");
	OK(collage_get_array(seen, "Points", &before));

	OK(collage_get_array(sent, "Points", &points));
	((float *)points.data)[3 * 500 + 1] = 2;
	OK(collage_master_commit(master, 0, &version));
	OK(collage_replica_sync(replica, version, PATIENCE, NULL));
	OK(collage_replica_changes(replica, &changes, &count));
	CHECK(count == 1 && changes[0].kind == COLLAGE_MODIFIED && strcmp(changes[0].path, "Points") == 0 && changes[0].range_count == 1);
	CHECK(changes[0].ranges[0].from == 500 && changes[0].ranges[0].to == 501);
	OK(collage_get_array(seen, "Points", &after));
	CHECK(after.data == before.data && number(seen, "Points.500.Y") == 2);
	OK(collage_replica_state(replica, &state));
	CHECK(state.version == 2 && state.epoch == 5 && state.has_master && strlen(state.id.text) == 36);
	OK(collage_fetch(tile, "scene@1", offered, PATIENCE, &version));
	CHECK(version == 1 && number(offered, "Points.500.Y") == 0);

	OK(collage_map(tile, "scene", offered, COLLAGE_WRITABLE, PATIENCE, &writable));
	FAILS(collage_replica_changes(writable, &changes, &count), COLLAGE_INVALID, "COLLAGE_TRACK_CHANGES");
	OK(collage_set_int(offered, "Frame", 9));
	OK(collage_replica_commit(writable, PATIENCE));
	OK(collage_master_sync(master, COLLAGE_NEXT, PATIENCE, &count));
	CHECK(count == 1 && number(sent, "Frame") == 9);

	OK(collage_value_close(sent)); /* the master keeps it */
	OK(collage_master_commit(master, PATIENCE, NULL));
	OK(collage_master_close(master));
	OK(collage_replica_sync(replica, COLLAGE_NEXT, PATIENCE, NULL));
	FAILS(collage_replica_sync(replica, COLLAGE_NEXT, PATIENCE, NULL), COLLAGE_MASTER_GONE, "scene");
	OK(collage_replica_close(replica));
	OK(collage_set_int(seen, "Frame", number(seen, "Frame") + 1));
	CHECK(number(seen, "Frame") == 10);
	OK(collage_replica_close(writable));
	OK(collage_value_close(seen));
	OK(collage_value_close(offered));
}

/* Shows frames 1 to 3, and looks up from each wait at once, or after a millisecond. */
static void *draw(void *unused) {
	collage_value frame = new_value();
	collage_replica replica;
	collage_barrier swap;
	collage_frame_lock lock;
	OK(collage_map(tile, "frame", frame, COLLAGE_FOLLOW, PATIENCE, &replica));
	OK(collage_barrier_map(tile, "swap", COLLAGE_FOLLOW, PATIENCE, &swap));
	OK(collage_frame_lock_new(swap, replica, &lock));
	for (int64_t shown = 0; shown < 3;) {
		collage_status status;
		bool show = false;
		while ((status = collage_frame_lock_next(lock, 0)) == COLLAGE_TIMEOUT) {}
		OK(status);
		while ((status = collage_frame_lock_swap(lock, 1, &show, NULL)) == COLLAGE_TIMEOUT) {}
		OK(status);
		if (show)
			CHECK(number(frame, "") == ++shown);
	}
	OK(collage_frame_lock_close(lock));
	OK(collage_barrier_close(swap));
	OK(collage_replica_close(replica));
	OK(collage_value_close(frame));
	return unused;
}

static void failover(void) {
	const char *const voters[] = {"app", NULL};
	collage_value frame = new_value(), spare = new_value();
	collage_master master, successor;
	collage_replica standby;
	collage_barrier swap, spare_swap;
	collage_election election;
	collage_round round;
	uint64_t epoch = 0;
	pthread_t drawing;

	OK(collage_set_int(frame, "", 1));
	OK(collage_register(app, "frame", frame, NULL, &master));
	OK(collage_barrier_new(app, "swap", 2, NULL, &swap));
	OK(collage_map(tile, "frame", spare, COLLAGE_STANDBY, PATIENCE, &standby));
	OK(collage_barrier_map(tile, "swap", COLLAGE_STANDBY, PATIENCE, &spare_swap));
	CHECK(pthread_create(&drawing, NULL, draw, NULL) == 0);
	OK(collage_barrier_show(swap, master, PATIENCE, &round));
	CHECK(round.number == 1 && round.entered == 2 && round.time > 0);
	OK(collage_set_int(frame, "", 2));
	OK(collage_master_commit(master, PATIENCE, NULL));
	OK(collage_barrier_show(swap, master, PATIENCE, NULL));

	OK(collage_election_join(app, "wall", voters, &election));
	FAILS(collage_election_resign(election, 0), COLLAGE_INVALID, "has not led");
	OK(collage_election_lead(election, PATIENCE, &epoch));
	OK(collage_replica_sync(standby, 2, PATIENCE, NULL));
	OK(collage_barrier_promote(spare_swap, epoch, PATIENCE));
	OK(collage_replica_promote(standby, epoch, PATIENCE, &successor));
	FAILS(collage_replica_sync(standby, COLLAGE_HEAD, 0, NULL), COLLAGE_CLOSED, "promoted");
	OK(collage_replica_close(standby));
	OK(collage_set_int(spare, "", number(spare, "") + 1));
	OK(collage_master_commit(successor, PATIENCE, NULL));
	OK(collage_barrier_show(spare_swap, successor, PATIENCE, NULL));
	CHECK(pthread_join(drawing, NULL) == 0);
	FAILS(collage_master_sync(master, COLLAGE_NEXT, PATIENCE, NULL), COLLAGE_SUPERSEDED, "frame");

	OK(collage_barrier_set_height(spare_swap, 1, PATIENCE));
	uint64_t reached = 0;
	collage_state lowered;
	OK(collage_barrier_sync(spare_swap, COLLAGE_NEWEST, PATIENCE, &reached));
	OK(collage_barrier_state(spare_swap, &lowered));
	CHECK(reached > 1 && reached == lowered.version);
	FAILS(collage_barrier_enter(spare_swap, PATIENCE, &round), COLLAGE_BROKEN, "tile");
	OK(collage_barrier_enter(spare_swap, PATIENCE, &round));
	CHECK(round.entered == 1);
	OK(collage_election_close(election));
	OK(collage_barrier_close(swap));
	OK(collage_barrier_close(spare_swap));
	OK(collage_master_close(master));
	OK(collage_master_close(successor));
	OK(collage_value_close(frame));
	OK(collage_value_close(spare));
}

/* Doubles numbers, and refuses a negative one, until the handler is closed. */
static void *serve(void *handler) {
	collage_value v = new_value();
	collage_request request;
	collage_id from;
	collage_status status;
	while ((status = collage_handler_next(*(collage_handler *)handler, v, COLLAGE_FOREVER, &from, &request)) == COLLAGE_OK) {
		CHECK(strlen(from.text) == 36);
		OK(collage_set_int(v, "", 2 * number(v, "")));
		OK(number(v, "") < 0 ? collage_request_fail(request, "it is negative") : collage_request_reply(request, v));
		FAILS(collage_request_reply(request, v), COLLAGE_BAD_HANDLE, "request");
	}
	CHECK(status == COLLAGE_CLOSED || status == COLLAGE_BAD_HANDLE);
	OK(collage_value_close(v));
	return NULL;
}

static void commands(void) {
	const collage_value null = {0};
	collage_value v = new_value(), empty = new_value(), copy = new_value();
	collage_handler handlers[2], extra;
	collage_master master;
	collage_replica replica;
	collage_request request;
	pthread_t serving[2];

	OK(collage_register(app, "doubler", empty, NULL, &master));
	OK(collage_map(tile, "doubler", copy, 0, PATIENCE, &replica));
	OK(collage_handle(app, "double", &handlers[0]));
	OK(collage_master_handle(master, "double", &handlers[1]));
	FAILS(collage_handle(app, "double", &extra), COLLAGE_EXISTS, "has a handler");
	for (int i = 0; i < 2; i++)
		CHECK(pthread_create(&serving[i], NULL, serve, &handlers[i]) == 0);
	OK(collage_set_int(v, "", 3));
	OK(collage_call(tile, "app", "double", v, v, PATIENCE));
	OK(collage_replica_call(replica, "double", v, v, PATIENCE));
	CHECK(number(v, "") == 12);
	OK(collage_set_int(v, "", -1));
	FAILS(collage_call(tile, "app", "double", v, null, PATIENCE), COLLAGE_REMOTE, "it is negative");
	FAILS(collage_call(tile, "nobody", "double", v, null, 20), COLLAGE_TIMEOUT, "no peer has the name \"nobody\"");
	for (int i = 0; i < 2; i++) {
		OK(collage_handler_close(handlers[i]));
		CHECK(pthread_join(serving[i], NULL) == 0);
	}

	OK(collage_handle(app, "double", &extra));
	FAILS(collage_handler_next(extra, v, 0, NULL, &request), COLLAGE_TIMEOUT, "request");
	for (int i = 0; i < 6; i++) {
		OK(collage_set_int(v, "", i));
		OK(collage_send(tile, i % 2 ? "app" : NULL, "double", v, PATIENCE));
	}
	for (int i = 0; i < 6; i++) {
		OK(collage_handler_next(extra, v, PATIENCE, NULL, &request));
		CHECK(number(v, "") == i);
		OK(collage_request_reply(request, null));
	}
	OK(collage_handler_close(extra));
	OK(collage_replica_close(replica));
	OK(collage_master_close(master));
	OK(collage_value_close(v));
	OK(collage_value_close(empty));
	OK(collage_value_close(copy));
}

typedef struct {
	collage_replica replica;
	collage_interrupt interrupt;
	collage_status status;
} waiter;

static void *await(void *argument) {
	waiter *w = argument;
	CHECK(collage_message()[0] == 0);
	OK(collage_interrupt_attach(w->interrupt));
	w->status = collage_replica_sync(w->replica, COLLAGE_NEXT, COLLAGE_FOREVER, NULL);
	return NULL;
}

/* An interrupt, the replica's end and the node's end each stop a wait. */
static void threads(void) {
	collage_value sent = new_value(), seen = new_value();
	collage_master master;
	OK(collage_register(app, "still", sent, NULL, &master));
	for (int way = 0; way < 3; way++) {
		waiter w;
		pthread_t waiting;
		collage_info info;
		OK(collage_interrupt_new(&w.interrupt));
		OK(collage_map(tile, "still", seen, 0, PATIENCE, &w.replica));
		CHECK(pthread_create(&waiting, NULL, await, &w) == 0);
		while (collage_get_info(seen, "", &info) == COLLAGE_OK) {}
		FAILS(collage_get_info(seen, "", &info), COLLAGE_BUSY, "another thread");
		OK(way == 0 ? collage_interrupt_raise(w.interrupt) : way == 1 ? collage_replica_close(w.replica) : collage_node_close(tile));
		CHECK(pthread_join(waiting, NULL) == 0 && w.status == (way == 0 ? COLLAGE_INTERRUPTED : COLLAGE_CLOSED));
		CHECK(collage_replica_sync(w.replica, COLLAGE_HEAD, 0, NULL) == (way == 0 ? COLLAGE_OK : way == 1 ? COLLAGE_BAD_HANDLE : COLLAGE_CLOSED));
		if (way != 1)
			OK(collage_replica_close(w.replica));
		OK(collage_interrupt_close(w.interrupt));
	}
	OK(collage_master_close(master));
	OK(collage_value_close(sent));
	OK(collage_value_close(seen));
}

/* The scene is that of test/bindings: two children share a mesh, and point back to the root. */
static void graph(const char *address) {
	char join[200], path[100];
	const char *const settings[] = {join, NULL}, *name = NULL;
	const collage_value null = {0};
	const collage_change *changes = NULL;
	collage_value scene = new_value();
	collage_node node;
	collage_replica replica;
	collage_info left, right;
	size_t count = 0;
	double shine = 0;

	snprintf(join, sizeof join, "join=%s", address);
	OK(collage_node_start(settings, PATIENCE, &node));
	OK(collage_map(node, "graph", scene, COLLAGE_TRACK_CHANGES, PATIENCE, &replica));
	OK(collage_get_string(scene, "Children.0.Parent.Children.1.Name", &name, NULL));
	OK(collage_get_info(scene, "Children.0.Mesh", &left));
	OK(collage_get_info(scene, "Children.1.Mesh", &right));
	CHECK(strcmp(name, "right") == 0 && left.pointee > 0 && left.pointee == right.pointee);
	snprintf(path, sizeof path, "#%d.Vertices.1.Position.0", (int)left.pointee);
	CHECK(number(scene, path) == 4);
	FAILS(collage_get_info(scene, "#99", &left), COLLAGE_NOT_FOUND, "#99");
	OK(collage_get_info(scene, "Children.0.Material", &left));
	CHECK(strcmp(left.type, "phong") == 0);

	OK(collage_call(node, "go", "polish", null, null, PATIENCE));
	OK(collage_replica_sync(replica, COLLAGE_NEXT, PATIENCE, NULL));
	OK(collage_replica_changes(replica, &changes, &count));
	CHECK(count == 1 && changes[0].path[0] == '#');
	OK(collage_get_float(scene, changes[0].path, &shine));
	CHECK(shine == 2);
	OK(collage_node_close(node));
	OK(collage_replica_close(replica));
	OK(collage_value_close(scene));
}

int main(int argc, char **argv) {
	CHECK(argc == 2);
	start();
	objects();
	failover();
	commands();
	threads();
	graph(argv[1]);
	OK(collage_node_close(app));
	return 0;
}
