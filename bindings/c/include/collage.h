/* Collage for C: nodes, distributed objects, barriers and commands.
 *
 * Status. Each function returns COLLAGE_OK or an error, which collage_message explains. After an error,
 * what an output parameter points to is unchanged.
 *
 * Handles. A handle is a small struct that is passed by value, and {0} is the null handle. Whoever gets one
 * closes it, in any order. One that is null, closed or of another kind gives COLLAGE_BAD_HANDLE.
 *
 * Memory. The library copies what it is given, and keeps no pointer of the caller's. The caller frees nothing.
 * A pointer into a value lasts until that value is next changed, synced or closed.
 *
 * Threads. Any thread may call any function, and the library never calls back. A call that commits, syncs,
 * fills or sends a value has it to itself: meanwhile other calls on that value give COLLAGE_BUSY. Closing a
 * handle ends the waits on it with COLLAGE_CLOSED. The child of a fork must exec before it uses the library,
 * and the library can't be unloaded.
 *
 * Timeouts are in milliseconds. With 0 a call fails where it would have to wait, and with COLLAGE_FOREVER
 * it waits without a limit. A call that ends with COLLAGE_TIMEOUT or COLLAGE_INTERRUPTED can be repeated.
 */
#ifndef COLLAGE_H
#define COLLAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define COLLAGE_FOREVER (-1)

typedef enum collage_status {
	COLLAGE_OK = 0,
	COLLAGE_FAILED = 1,       /* anything that has no code of its own */
	COLLAGE_INVALID = 2,      /* a bad argument, path or setting */
	COLLAGE_BAD_HANDLE = 3,
	COLLAGE_BUSY = 4,         /* another thread or object uses the value, barrier or frame lock */
	COLLAGE_TIMEOUT = 5,
	COLLAGE_INTERRUPTED = 6,  /* see collage_interrupt */
	COLLAGE_CLOSED = 7,       /* the handle or its node was closed during or before the wait */
	COLLAGE_NOT_FOUND = 8,    /* no such field or id */
	COLLAGE_EXISTS = 9,       /* this node has an object of that name */
	COLLAGE_TYPE = 10,        /* the value is of another kind, or does not fit */
	COLLAGE_GONE = 11,        /* the version is no longer kept: sync to COLLAGE_NEWEST */
	COLLAGE_MASTER_GONE = 12, /* map again, or map with COLLAGE_FOLLOW */
	COLLAGE_SUPERSEDED = 13,  /* the name has a master with a higher epoch */
	COLLAGE_STALE = 14,       /* the barrier has a newer version: sync it */
	COLLAGE_BROKEN = 15,      /* a member of the barrier is gone */
	COLLAGE_PEER_LOST = 16,
	COLLAGE_NO_HANDLER = 17,
	COLLAGE_REMOTE = 18,      /* a command's handler has failed */
	COLLAGE_TOO_LARGE = 19,
	COLLAGE_OVERLOADED = 20,
	COLLAGE_UNSUPPORTED = 21, /* the other node's release lacks the feature */
	COLLAGE_INTERNAL = 22     /* a bug in the library */
} collage_status;

/* The cause of this thread's last error. It is never NULL, and lasts until the thread's next error. */
const char *collage_message(void);

typedef struct collage_node { uint64_t id; } collage_node;
typedef struct collage_value { uint64_t id; } collage_value;
typedef struct collage_pin { uint64_t id; } collage_pin;
typedef struct collage_master { uint64_t id; } collage_master;
typedef struct collage_replica { uint64_t id; } collage_replica;
typedef struct collage_barrier { uint64_t id; } collage_barrier;
typedef struct collage_frame_lock { uint64_t id; } collage_frame_lock;
typedef struct collage_handler { uint64_t id; } collage_handler;
typedef struct collage_request { uint64_t id; } collage_request;
typedef struct collage_election { uint64_t id; } collage_election;
typedef struct collage_interrupt { uint64_t id; } collage_interrupt;

/* The id of a node or an object, as text. */
typedef struct collage_id { char text[37]; } collage_id;

/* ---- Nodes ---- */

/* Starts a node from the CO_ variables and from settings, which override them. Settings may be NULL, or end
 * with a NULL. Each is a node's flag, with or without "-co-": "join=head:4242", "-co-name=left", "insecure".
 * There is also "secret=...". */
collage_status collage_node_start(const char *const *settings, int timeout, collage_node *node);

/* Fills a value with the node's Name, ID and Addr, and its Peers: a list of each one's Name, ID, Addr and Labels. */
collage_status collage_node_describe(collage_node node, collage_value into);

/* Delivers what was sent, and says goodbye. What was made on the node gives COLLAGE_CLOSED from then on. */
collage_status collage_node_close(collage_node node);

/* ---- Values ----
 *
 * A value is a tree, or a graph that a Go master has sent. A path names a part of it, with dots between keys
 * and indexes: "Camera.Zoom", "Vertices.3.Position.X". The empty path is the whole. A key that holds a dot
 * goes in double quotes, with C's escapes. Paths lead through a graph's pointers, and may start at a pointee:
 * "#12.Name".
 */

typedef enum collage_kind {
	COLLAGE_NULL = 0,
	COLLAGE_BOOL = 1,
	COLLAGE_INT = 2,
	COLLAGE_UINT = 3, /* only above INT64_MAX */
	COLLAGE_FLOAT = 4,
	COLLAGE_STRING = 5,
	COLLAGE_TIME = 6,
	COLLAGE_LIST = 7,  /* of any values */
	COLLAGE_MAP = 8,   /* or a Go struct */
	COLLAGE_ARRAY = 9, /* of numbers, bytes or plain structs */
	COLLAGE_OTHER = 10 /* an unknown extension, or a key that is bytes or a struct */
} collage_kind;

typedef struct collage_info {
	collage_kind kind;
	size_t length;    /* of a list, map or array, or the bytes of a string */
	const char *type; /* the name that Go's object.RegisterType has given it, or "" */
	int64_t pointee;  /* its number if it is a graph's pointee, else -1 */
} collage_info;

typedef struct collage_key {
	collage_kind kind;
	const char *text; /* a string as it is, or how another kind is printed */
	size_t length;    /* of text */
	const char *step; /* as a path spells it */
} collage_key;

/* Elements without padding, ready for glBufferSubData. Write to them only in a value that you may set. */
typedef struct collage_array {
	void *data; /* NULL if there are none */
	size_t count;
	size_t stride;      /* the bytes of one */
	const char *layout; /* "f32", "[3]u32" or "{Position [3]f32, Weight f64}" */
} collage_array;

/* A run of numbers in each element, ready for glVertexAttribPointer. */
typedef struct collage_field {
	char type[8]; /* "i8" to "i64", "u8" to "u64", "f32", "f64" or "bool" */
	size_t count;
	size_t offset;
} collage_field;

/* A new value is null. An object that uses a value keeps it, also once the value's handle is closed. */
collage_status collage_value_new(collage_value *value);
collage_status collage_value_close(collage_value value);

/* A number is read as another kind of number only if that holds it exactly. Null is read as false, 0, "", no keys
 * or an empty array, as Go sends an empty slice or map that way. A string ends with a 0, and length may be NULL. */
collage_status collage_get_info(collage_value value, const char *path, collage_info *info);
collage_status collage_get_bool(collage_value value, const char *path, bool *result);
collage_status collage_get_int(collage_value value, const char *path, int64_t *result);
collage_status collage_get_uint(collage_value value, const char *path, uint64_t *result);
collage_status collage_get_float(collage_value value, const char *path, double *result);
collage_status collage_get_string(collage_value value, const char *path, const char **text, size_t *length);
collage_status collage_get_time(collage_value value, const char *path, int64_t *unix_seconds, int32_t *nanoseconds);
collage_status collage_get_id(collage_value value, const char *path, collage_id *id);
collage_status collage_get_keys(collage_value value, const char *path, const collage_key **keys, size_t *count);

/* Gives the value's own memory, with no copy. */
collage_status collage_get_array(collage_value value, const char *path, collage_array *array);

/* The same, but the array lasts until the pin is closed. Later versions may still be written to it. */
collage_status collage_pin_array(collage_value value, const char *path, collage_array *array, collage_pin *pin);
collage_status collage_pin_close(collage_pin pin);

/* Finds a part of an element by its path, such as "Normal". All numbers in that part must be of one type. */
collage_status collage_layout_field(const char *layout, const char *path, collage_field *field);

/* Each of these adds the keys that its path lacks, and appends at the index after a list's last. A new key that
 * is a whole number without quotes is an integer. A replica's value takes them only with COLLAGE_WRITABLE. */
collage_status collage_set_null(collage_value value, const char *path);
collage_status collage_set_bool(collage_value value, const char *path, bool to);
collage_status collage_set_int(collage_value value, const char *path, int64_t to);
collage_status collage_set_uint(collage_value value, const char *path, uint64_t to);
collage_status collage_set_float(collage_value value, const char *path, double to);
collage_status collage_set_string(collage_value value, const char *path, const char *text, size_t length);
collage_status collage_set_time(collage_value value, const char *path, int64_t unix_seconds, int32_t nanoseconds);

/* Puts an empty map there. */
collage_status collage_set_map(collage_value value, const char *path);

/* Gives a list or an array a length, and makes a list of anything else. What it adds is null or zero. */
collage_status collage_set_length(collage_value value, const char *path, size_t length);

/* Copies the elements, or makes zeros if array->data is NULL. The stride must be the layout's size. */
collage_status collage_set_array(collage_value value, const char *path, const collage_array *array);

/* Names the type for a Go interface, or takes the name away with "". Only collage_set_null and collage_copy drop it. */
collage_status collage_set_type(collage_value value, const char *path, const char *name);

/* Copies a part of a value, which may be the same one. */
collage_status collage_copy(collage_value value, const char *path, collage_value from, const char *from_path);

/* Takes out a key, or an item of a list. */
collage_status collage_remove(collage_value value, const char *path);

/* ---- Objects ----
 *
 * A reference is text: "camera", "camera@12", or "#" and an id. A name is waited for until the timeout.
 */

#define COLLAGE_HEAD UINT64_C(0)        /* all that has arrived, without waiting */
#define COLLAGE_NEXT UINT64_MAX         /* one more version */
#define COLLAGE_NEWEST (UINT64_MAX - 1) /* asks the master for its newest */

/* The flags of collage_map. The first two are those of collage_barrier_map too. */
#define COLLAGE_FOLLOW 1u        /* waits for the name's next master when this one is gone */
#define COLLAGE_STANDBY 2u       /* follows, and can be promoted */
#define COLLAGE_WRITABLE 4u      /* may offer changes to the master */
#define COLLAGE_TRACK_CHANGES 8u /* for collage_replica_changes */
#define COLLAGE_LATEST 16u       /* fetches the newest at each sync, and is sent no versions between */

typedef struct collage_master_options {
	int keep;       /* versions before the newest that stay mappable */
	uint64_t epoch; /* the highest of a name wins */
} collage_master_options;

typedef struct collage_state {
	collage_id id;
	uint64_t version;
	uint64_t epoch;
	bool has_master;
} collage_state;

typedef enum collage_change_kind {
	COLLAGE_ADDED = 1,
	COLLAGE_MODIFIED = 2,
	COLLAGE_REMOVED = 3
} collage_change_kind;

typedef struct collage_range { size_t from, to; } collage_range; /* without to */

typedef struct collage_change {
	collage_change_kind kind;
	const char *path;            /* in a graph it starts at a pointee */
	const collage_range *ranges; /* the elements of an array that were written; if NULL, take all at path for new */
	size_t range_count;
} collage_change;

/* Makes a value an object at version 1. Name and options may be NULL. A value serves one object at a time. */
collage_status collage_register(collage_node node, const char *name, collage_value value,
                                const collage_master_options *options, collage_master *master);

/* Makes the value's present state the next version, unless it is unchanged. Version may be NULL. */
collage_status collage_master_commit(collage_master master, int timeout, uint64_t *version);

/* Takes writable replicas' offers into the value: all with COLLAGE_HEAD, or one with COLLAGE_NEXT. Taken may be NULL. */
collage_status collage_master_sync(collage_master master, uint64_t version, int timeout, size_t *taken);
collage_status collage_master_state(collage_master master, collage_state *state);
collage_status collage_master_close(collage_master master);

/* Copies an object into a value, once. Version may be NULL. */
collage_status collage_fetch(collage_node node, const char *reference, collage_value into, int timeout, uint64_t *version);

/* Fills a value from an object, and keeps it ready to be synced. */
collage_status collage_map(collage_node node, const char *reference, collage_value into, unsigned flags, int timeout,
                           collage_replica *replica);

/* Moves the value to a version. After an error it still holds a whole one. Reached may be NULL. */
collage_status collage_replica_sync(collage_replica replica, uint64_t version, int timeout, uint64_t *reached);

/* What the last map, sync or next frame did to the value, removals first. They last as pointers into the value do. */
collage_status collage_replica_changes(collage_replica replica, const collage_change **changes, size_t *count);

/* Offers the master what was changed in a writable replica's value. */
collage_status collage_replica_commit(collage_replica replica, int timeout);

/* Makes a standby the master, with an epoch above any that the name has had. The value passes to the master,
 * and the replica is left to be closed. A graph can't be promoted. */
collage_status collage_replica_promote(collage_replica replica, uint64_t epoch, int timeout, collage_master *master);
collage_status collage_replica_state(collage_replica replica, collage_state *state);
collage_status collage_replica_close(collage_replica replica);

/* ---- Barriers ---- */

typedef struct collage_barrier_options {
	int grace;        /* milliseconds after which a late member is dropped; with 0 none is */
	int start_within; /* with a grace: milliseconds that the first round waits for its full height */
	uint64_t epoch;
} collage_barrier_options;

typedef struct collage_round {
	uint64_t number;  /* from 1; 0 if the others had swapped to this frame already */
	uint64_t version; /* the barrier's */
	int64_t time;     /* of the release, in nanoseconds since 1970 by the tracker's clock */
	size_t entered;
	size_t dropped;
} collage_round;

/* Makes a barrier for so many participants, of which this may be one. Name and options may be NULL. */
collage_status collage_barrier_new(collage_node node, const char *name, int height,
                                   const collage_barrier_options *options, collage_barrier *barrier);

/* Each handle is one participant. */
collage_status collage_barrier_map(collage_node node, const char *reference, unsigned flags, int timeout,
                                   collage_barrier *barrier);

/* Waits until the height has entered. A timeout withdraws the entry. Here and below, round may be NULL. */
collage_status collage_barrier_enter(collage_barrier barrier, int timeout, collage_round *round);

/* Enters for the application of a frame lock, with the master's newest version as the frame. */
collage_status collage_barrier_show(collage_barrier barrier, collage_master frames, int timeout, collage_round *round);

/* Commits a new height, on the barrier's master. The others get it with collage_barrier_sync. */
collage_status collage_barrier_set_height(collage_barrier barrier, int height, int timeout);
/* Moves the participant to a version of the barrier, as collage_replica_sync moves a replica. */
collage_status collage_barrier_sync(collage_barrier barrier, uint64_t version, int timeout, uint64_t *reached);
collage_status collage_barrier_promote(collage_barrier barrier, uint64_t epoch, int timeout);
collage_status collage_barrier_state(collage_barrier barrier, collage_state *state);
collage_status collage_barrier_close(collage_barrier barrier);

/* A frame lock syncs a replica and enters a barrier, so that all who swap in a round show the same version:
 *
 *	while (collage_frame_lock_next(lock, timeout) == COLLAGE_OK) {
 *		draw();
 *		if (collage_frame_lock_swap(lock, timeout, &show, NULL) == COLLAGE_OK && show)
 *			swap_buffers();
 *	}
 */
collage_status collage_frame_lock_new(collage_barrier barrier, collage_replica frames, collage_frame_lock *lock);

/* Waits for a frame to draw. The first is the version that the replica holds. */
collage_status collage_frame_lock_next(collage_frame_lock lock, int timeout);

/* Waits until all have drawn the frame. Show is false for one that the others have left behind. */
collage_status collage_frame_lock_swap(collage_frame_lock lock, int timeout, bool *show, collage_round *round);
collage_status collage_frame_lock_close(collage_frame_lock lock);

/* ---- Elections ---- */

/* Takes part as one of the voters, which are node names that end with a NULL. Each voter gives the same list. */
collage_status collage_election_join(collage_node node, const char *name, const char *const *voters,
                                     collage_election *election);

/* Waits until this node leads, and gives the epoch to promote or register with. */
collage_status collage_election_lead(collage_election election, int timeout, uint64_t *epoch);

/* Hands over to another voter that waits to lead. */
collage_status collage_election_resign(collage_election election, int timeout);
collage_status collage_election_close(collage_election election);

/* ---- Commands ----
 *
 * A peer is the name of a linked node, which is waited for, or the id of any node. The null handle
 * stands for a request or a reply that is null, and for a result that is not wanted.
 */

/* Runs a command on a peer, and waits for its result. After a timeout it may still have run. */
collage_status collage_call(collage_node node, const char *peer, const char *command, collage_value request,
                            collage_value result, int timeout);

/* Queues a command for a peer, or for all if peer is NULL. One node's sends are handled in order. */
collage_status collage_send(collage_node node, const char *peer, const char *command, collage_value request, int timeout);

/* Runs an object's command on its master. */
collage_status collage_replica_call(collage_replica replica, const char *command, collage_value request,
                                    collage_value result, int timeout);

/* Makes a node, or an object's master, take a command. Each name has one handler at a time. */
collage_status collage_handle(collage_node node, const char *command, collage_handler *handler);
collage_status collage_master_handle(collage_master master, const char *command, collage_handler *handler);

/* Waits for the next request, and puts it into a value. From may be NULL. Each request, also that of a send,
 * needs one reply or one failure, which closes its handle. */
collage_status collage_handler_next(collage_handler handler, collage_value into, int timeout, collage_id *from,
                                    collage_request *request);
collage_status collage_request_reply(collage_request request, collage_value result);
collage_status collage_request_fail(collage_request request, const char *message);
collage_status collage_handler_close(collage_handler handler);

/* ---- Interrupts ----
 *
 * An interrupt ends the waits of the threads that are attached to it, and closes nothing. Once it is raised, each
 * of their waits gives COLLAGE_INTERRUPTED, until they attach to another or to the null handle.
 */

collage_status collage_interrupt_new(collage_interrupt *interrupt);
collage_status collage_interrupt_attach(collage_interrupt interrupt);

/* Call it from another thread, and not from a signal handler. */
collage_status collage_interrupt_raise(collage_interrupt interrupt);

/* Raises it too. */
collage_status collage_interrupt_close(collage_interrupt interrupt);

#ifdef __cplusplus
}
#endif

#endif
