// Package queue shares work among nodes. A master pushes typed items, and consumers pull them,
// so the faster ones take more.
//
//	tiles, err := queue.New[Tile](node, queue.Name("tiles"))         // on one node
//	err = tiles.Push(ctx, frame...)
//	err = tiles.Wait(ctx)
//
//	work, err := queue.Map[Tile](ctx, node, object.Named("tiles"))   // on each worker
//	item, err := work.Next(ctx)
//	render(item.Value)
//	item.Done()
//
// The master keeps an item until it is done. What a lost or closed consumer held goes to another,
// ahead of the rest. So each item is done at least once, and exactly once if no consumer goes.
//
// Consumers fetch a few items ahead. When one runs dry and the master has none left, the master
// takes back what the others have not started, before it answers [ErrEmpty].
package queue
