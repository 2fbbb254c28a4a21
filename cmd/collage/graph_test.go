package main

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/testutil/proctest"
	"github.com/collage/collage/object"
)

type paint struct{ Gloss int }

type sceneNode struct {
	N        int
	Parent   *sceneNode   `msgpack:",omitempty"`
	Children []*sceneNode `msgpack:",omitempty"`
	Paint    any          `msgpack:",omitempty"`
}

func TestGetAndWatchPrintAGraph(t *testing.T) {
	t.Parallel()
	node := cotest.Cluster(t, 1)[0]
	object.RegisterType[*paint]("paint") // not in init, as the command runs in a copy of this program
	root, shared := new(sceneNode), &paint{7}
	root.Children = []*sceneNode{{N: 1, Parent: root, Paint: shared}, {N: 2, Parent: root, Paint: shared}}
	commit, _ := registered(t, node, "scene", root, object.Graph())
	registered(t, node, "tree", &sceneNode{Paint: shared})
	registered(t, node, "pointer", &shared, object.Graph())
	for args, text := range map[string]string{
		"scene": `{"$id":0,"N":0,"Children":[{"N":1,"Parent":{"$ref":0},"Paint":{"$id":3,"$type":"paint","Gloss":7}},
			{"N":2,"Parent":{"$ref":0},"Paint":{"$ref":3,"$type":"paint"}}]}`,
		"scene Children.1": `{"N":2,"Parent":{"$ref":0},"Paint":{"$type":"paint","Gloss":7}}`,
		"scene Children.1.Parent.Children.0.Paint.Gloss": `7`,
		"pointer": `{"$value":{"Gloss":7}}`,
		"tree":    `{"N":0,"Paint":{"$type":"paint","Gloss":7}}`,
	} {
		var want any
		if err := json.Unmarshal([]byte(text), &want); err != nil {
			t.Fatal(err)
		}
		get := proctest.Start(t, append([]string{"get", "--join", node.Addr()}, strings.Fields(args)...)...)
		if got := printedJSON[any](t, get); !reflect.DeepEqual(got, want) {
			t.Errorf("get %s prints\n%s", args, get.Text())
		}
	}

	watch := proctest.Start(t, "watch", "scene", "Children.0.N", "--count", "2", "--join", node.Addr())
	watch.Expect(`1 1\n`)
	root.Children = root.Children[1:]
	commit()
	watch.Expect(`2 2\n`)
	watch.Succeeds()
}

func TestGetPrintsALongListWithoutNestingIt(t *testing.T) {
	t.Parallel()
	node := cotest.Cluster(t, 1)[0]
	const links = 20_000 // more than encoding/json reads nested
	head := new(sceneNode)
	for i := range links {
		head = &sceneNode{N: i + 1, Parent: head}
	}
	registered(t, node, "list", head, object.Graph())
	get := proctest.Start(t, "get", "list", "--full", "--join", node.Addr())
	if printedJSON[any](t, get); strings.Count(get.Stdout(), `"N"`) != links+1 {
		t.Errorf("%d links are printed", strings.Count(get.Stdout(), `"N"`))
	}
}
