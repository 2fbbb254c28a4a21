// Package barrier makes goroutines on many nodes wait for each other, as the tiles of a wall
// do before they swap.
//
//	swap, err := barrier.New(node, 4, barrier.Name("swap"))    // on one node
//	swap, err := barrier.Map(ctx, node, object.Named("swap"))  // on each tile
//	round, err := swap.Enter(ctx)
//
// A barrier is a versioned object whose state is its height. The master's node tracks the entries,
// unless [TrackOn] names another.
//
//  1. Enter joins the round of the participant's version, and returns when exactly that version's
//     height has entered. Any beyond it wait for the next round.
//  2. The master may commit at any time, also mid-round and many versions ahead.
//     A round keeps the height of its own version.
//  3. Rounds complete in version order: a full round waits while anyone waits at an older version.
//  4. A version is passed once a newer one has released a round; or once a newer one exists and
//     either it was broken, or everyone from its last round has entered a newer one.
//     Entering it is ErrStale: sync, and enter again.
//  5. When its context ends, Enter withdraws. Each round is returned exactly once to each who was
//     counted in it, so a loop that tries again stays in step.
//  6. A member is a participant that has entered. When one is lost or closed and fewer remain than
//     the height, each survivor's pending or next Enter fails once with ErrBroken.
//  7. An [Elastic] barrier goes on without those who are missing.
//
// A [FrameLock] ties the rounds to an object's versions. With [Follow] a participant outlives its master,
// and a [Standby] can take the master's place.
//
// [Gather] is an entry that carries a value. [Barrier.Status] and [List] tell who holds a round up.
package barrier
