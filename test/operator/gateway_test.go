package operator_test

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/testutil/proctest"
	"github.com/collage/collage/internal/testutil/waittest"
	"github.com/collage/collage/object"
)

const token = "a/token+of=some?length"

func startGateway(t *testing.T, join string, args ...string) (p *proctest.Process, address string) {
	p = proctest.StartProgram(t, collage, []string{"CO_GATEWAY_TOKEN=" + token}, append([]string{"gateway", "--http=:0", "--write", "--join", join}, args...)...)
	return p, p.Expect(`at http://(\S+)/ `)[0]
}

func TestAPhoneTurnsTheWallsModel(t *testing.T) {
	app, address := startWall(t)
	startTile(t, address, 0, "left")
	startTile(t, address, 1, "right")
	pages, err := filepath.Abs("../../examples/remote")
	check(t, err)
	gateway, at := startGateway(t, address, "frame", "--pages", pages)
	p := open(t, "http://"+at+"/#token=wrong", 390)
	p.await(`$("#login").checkVisibility() && $("#status").textContent.includes("token is wrong") && location.hash === ""`)
	p.keep("remote-token")
	p.is(fmt.Sprintf(`$("#token").value = %q`, token))
	p.do(chromedp.Click("#login button"))
	const connected = `$("#status").className === "good" && $("#yaw").textContent.endsWith("°") && !$("#login").checkVisibility()`
	p.await(connected)

	node, err := co.Start(t.Context(), co.Config{Join: []string{address}})
	check(t, err)
	defer node.Close()
	p.drag(200, 300, 220, 700)
	waittest.Eventually(t, "the model is turned as far as it goes", func() bool {
		var frame struct{ Camera struct{ Pitch float64 } }
		_, err := object.Fetch(t.Context(), node, object.Named("frame"), &frame)
		check(t, err)
		return math.Abs(frame.Camera.Pitch-1.5) < 1e-9
	})
	p.await(`$("#pitch").textContent === "86°"`)
	p.has(`document.documentElement.scrollWidth <= 390 && document.documentElement.scrollHeight <= 800`)
	p.keep("remote")

	gateway.Kill()
	p.await(`$("#status").textContent.includes("does not answer")`)
	startGateway(t, address, "frame", "--pages", pages, "--http", at)
	p.await(connected)
	app.Kill()
	p.await(`$("#status").textContent.includes("is gone")`)
}

func TestTheModuleOnAnotherSite(t *testing.T) {
	type odd struct {
		Big   uint64
		Least int64
		Huge  float64
		Text  string
		List  []float32
		Keys  map[string]map[string]int
	}
	node := cotest.Cluster(t, 1)[0]
	value := odd{Big: 1<<64 - 1, Text: `"12345678901234567890\`, List: make([]float32, 50), Keys: map[string]map[string]int{"a/~b": {"x": 1}}}
	master, err := object.Register(node, &value, object.Name("odd"))
	check(t, err)
	commit := func() {
		_, err := master.Commit(t.Context())
		check(t, err)
	}
	echoed := make(chan odd, 1)
	object.NewCommand[odd, odd]("echo").Handle(master, func(_ context.Context, _ *co.Peer, o odd) (odd, error) {
		echoed <- o
		return o, nil
	})

	pages := t.TempDir()
	check(t, os.WriteFile(filepath.Join(pages, "index.html"), []byte("<!doctype html><title>other</title>"), 0o600))
	_, site := startGateway(t, node.Addr(), "--pages", pages)
	_, at := startGateway(t, node.Addr(), "--origin", "http://"+site)
	_, closed := startGateway(t, node.Addr())
	p := open(t, "http://"+site, 390)
	p.is(strings.NewReplacer("AT", at, "CLOSED", closed, "TOKEN", token).Replace(`import("http://AT/collage.js").then(({Gateway, stringify}) => {
		window.stringify = stringify;
		window.g = new Gateway({token: "TOKEN"});
		window.w = g.watch("odd");
		window.seen = [];
		g.watch("odd", {path: "Least", onChange: (v) => { seen.push(v); return new Promise((r) => { window.goOn = r }) }});
		window.refused = new Gateway({url: "http://CLOSED", token: "TOKEN"}).watch("odd");
	})`))
	p.await(`window.w?.value?.Big === 2n ** 64n - 1n && seen.length === 1 && refused.error?.message.includes("origin")`)

	for i, change := range []func(){
		func() { value.Keys["__proto__"] = map[string]int{"polluted": 1} },
		func() { value.Keys["__proto__"]["polluted"], value.Keys["a/~b"]["x"] = 2, 2 },
		func() { value.List = append(value.List, 0.1, 3e38) },
		func() { value.List, value.List[3], value.Huge = value.List[:51], 2, 1e20 },
		func() { delete(value.Keys, "a/~b") },
	} {
		change()
		value.Least = math.MinInt64 + int64(4-i)
		commit()
		p.await(fmt.Sprint("w.version === ", master.Version()))
		p.is(`window.back = null, g.call("odd", "echo", w.value).then((v) => { window.back = v })`)
		p.await(`back?.Least === w.value.Least && typeof back.Huge === "number" && ({}).polluted === undefined`)
		if got := <-echoed; !reflect.DeepEqual(got, value) {
			t.Fatalf("after change %d the page has %+v, want %+v", i, got, value)
		}
	}
	p.has(`stringify([NaN, -Infinity, new Uint8Array([1]), undefined]) === '["NaN","-Inf",[1],null]'`)
	p.is(`goOn()`)
	p.await(`seen.length === 2 && seen[1] === -(2n ** 63n) && refused.value === undefined`)

	p.is(fmt.Sprintf(`Promise.all([g.list(), g.get("odd", "Big"), g.callNode(%q, "none").catch((e) => e.status)]).then((all) => { window.all = all })`, node.Name()))
	p.await(`window.all?.[0][0].name === "odd" && all[1] === 2n ** 64n - 1n && all[2] === 404`)
}
