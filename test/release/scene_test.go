package release_test

import (
	"encoding/json"
	"math/big"
	"os"
	"strings"
	"testing"

	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/testutil/proctest"
	"github.com/collage/collage/object"
)

type phong struct{ Gloss int }

func init() { object.RegisterType[*phong]("phong") }

func TestTheFirstReleaseMeetsGraphsAndRegisteredTypes(t *testing.T) {
	if os.Getenv("CO_TEST_RELEASES") == "" {
		t.Skip("builds earlier releases from the git history; set CO_TEST_RELEASES=1")
	}
	old := build{dir: t.TempDir()}
	if _, err := run(t, checkOut(t, releases[0]), "go", "build", "-trimpath", "-buildvcs=false", "-o", old.dir, "./cmd/collage"); err != nil {
		t.Fatal(err)
	}
	node := cotest.Cluster(t, 1)[0]
	material := &phong{1}
	value := struct {
		Material any
		Scale    *big.Float
	}{material, big.NewFloat(1.5)}
	tree, err := object.Register(node, &value, object.Name("tree"))
	if err == nil {
		_, err = object.Register(node, &value, object.Name("graph"), object.Graph())
	}
	if err != nil {
		t.Fatal(err)
	}

	get := proctest.StartProgram(t, old.program("collage"), nil, "get", "graph", "--join", node.Addr())
	if get.Wait() == 0 || !strings.Contains(get.Text(), "the object is a Graph") {
		t.Errorf("a get of the graph gives:\n%s", get.Text())
	}

	watch := proctest.StartProgram(t, old.program("collage"), nil, "watch", "tree", "--count", "2", "--join", node.Addr())
	var first struct{ Scale *big.Float } // which reads it as the first release does
	if err := json.Unmarshal([]byte(watch.Expect(`1 (.*\{"Gloss":1\}.*)\n`)[0]), &first); err != nil || first.Scale.Cmp(value.Scale) != 0 {
		t.Errorf("the float is %v: %v", first.Scale, err)
	}
	material.Gloss = 2
	if _, err := tree.Commit(t.Context()); err != nil {
		t.Fatal(err)
	}
	watch.Expect(`2 .*\{"Gloss":2\}`)
	watch.Succeeds()
}
