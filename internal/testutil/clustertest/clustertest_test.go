package clustertest_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/testutil/clustertest"
	"github.com/collage/collage/internal/transport/poll"
	"github.com/collage/collage/internal/transport/shm"
)

// Package rdma runs the suite itself, where there is a device.
func TestTransports(t *testing.T) {
	for _, transport := range []string{"tcp", "unix", "pipe", "quic", "shared-tcp", "shared-unix", "shared-quic"} {
		for name, secret := range map[string]string{"plain": "", "secret": rand.Text() + rand.Text()} {
			t.Run(transport+"/"+name, func(t *testing.T) {
				t.Parallel()
				dir, err := os.MkdirTemp("", "co") // t.TempDir is too long for a socket's path
				if err != nil {
					t.Fatal(err)
				}
				defer os.RemoveAll(dir)
				run := clustertest.Run
				transport, shared := strings.CutPrefix(transport, "shared-")
				if shared && (!shm.Available || poll.Portable()) {
					t.Skip("needs Linux's fast paths")
				} else if shared {
					run = clustertest.RunInSharedMemory
				}
				run(t, func(i int) string {
					switch transport {
					case "unix":
						return connection.Description{Transport: transport, Path: filepath.Join(dir, fmt.Sprint(i))}.String()
					case "pipe":
						return fmt.Sprintf("pipe://%s%d", name, i)
					}
					return transport + "://127.0.0.1:0"
				}, secret)
			})
		}
	}
}
