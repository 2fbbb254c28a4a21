// Package shm connects two processes of one Linux host through a pair of rings in shared memory.
//
// The dialler makes the memory and hands it over a unix socket. That socket stays, to wake a reader
// that sleeps and to show the peer's end. A second one wakes a writer, and a third carries files.
// The memory has no name, so nothing outlives the two processes.
package shm
