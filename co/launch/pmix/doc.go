// Package pmix lets launch.Start ask Open MPI 5 where rank 0 runs, and pass the job a secret.
// Import it for that effect alone:
//
//	import _ "github.com/collage/collage/co/launch/pmix"
//
// It loads the launcher's own libpmix at run time, on Linux for amd64 and arm64, and does nothing elsewhere.
// It is a package of its own because a program that imports it is linked to the C library, even without cgo.
package pmix
