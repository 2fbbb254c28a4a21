//go:build unix

package main

import (
	"syscall"
	"testing"

	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/testutil/proctest"
)

func TestAFrozenNodeIsListed(t *testing.T) {
	t.Parallel()
	head := cotest.Cluster(t, 1)[0].Addr()
	frozen := proctest.Start(t, "serve", "x", savedJSON(t, "", "1"), "--name=frozen", "--join", head)
	frozen.Expect("serving")
	frozen.Signal(syscall.SIGSTOP)
	nodes := proctest.Start(t, "nodes", "--timeout=1s", "--join", head)
	objects := proctest.Start(t, "objects", "--timeout=1s", "--join", head)
	exitsWith(t, nodes, cli.Failed, `\nfrozen +\w+ +\(no answer\).*\n(.*\n)*node0 +\w+ +tcp://`)
	exitsWith(t, objects, cli.Failed, "collage: frozen: ")
}
