// Package object shares plain Go values between nodes, version by version.
//
// One node registers a value and commits its changes. Others map it, and sync when they choose:
//
//	master, err := object.Register(node, &camera, object.Name("camera"))
//	camera.Zoom = 2
//	version, err := master.Commit(ctx)
//
//	replica, err := object.Map(ctx, node, object.Named("camera"), &camera)
//	version, err := replica.Sync(ctx, object.Next)
//
// The value stays the application's. It is read only inside Register and Commit, and written
// only inside Map and Sync, on the caller's goroutine, so it needs no lock if that goroutine is the
// only one to use it. Command handlers run on others, unless they are given [co.OnQueue].
//
// Values are structs, arrays, slices, maps, pointers, interfaces ([RegisterType]), time.Time, UUIDs
// and marshalers, with msgpack tags. Only exported fields travel. A commit sends what differs from
// the version before. Fields that a replica lacks are skipped, so old and new builds mix, and
// mapping into a *any needs no type at all.
//
// With [Graph], pointers may be shared and form cycles, as a scene's do. With [TrackChanges],
// [Replica.Changes] says what each Sync did. With [Follow] a replica outlives its master,
// and a [Standby] can take the master's place.
package object
