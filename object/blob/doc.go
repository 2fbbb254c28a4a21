// Package blob keeps arrays of float32 or float64 on a GPU and on the host, and copies
// between the two only when the stale side is read.
//
//	c, err := blob.Open(lease) // a lease from package coproc
//	image, err := blob.New[float32](c, 1, 3, 480, 640)
//	err = image.Data().Set(pixels)
//	err = c.Scale(image.Data(), 0.5)      // uploads
//	err = c.AddScalar(image.Data(), 1)    // copies nothing
//	result, err := image.Data().Values() // downloads
//
// A blob is also a value for package object, alone or as a field. Commit sends what the device has
// computed, and after a Sync the next device access uploads just the ranges that changed.
package blob
