package gateway

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/collage/collage/internal/testutil/race"
	"github.com/collage/collage/internal/testutil/waittest"
	"github.com/collage/collage/object"
)

func (r rig) dial(path string) *websocket.Conn {
	r.Helper()
	options := &websocket.DialOptions{Subprotocols: []string{protocol, tokenProtocol + base64.RawURLEncoding.EncodeToString([]byte(token))}}
	socket, _, err := websocket.Dial(r.Context(), r.url+path, options) //nolint:bodyclose // the socket has it
	r.ok(err)
	r.Cleanup(func() { _ = socket.CloseNow() })
	socket.SetReadLimit(-1)
	return socket
}

func (r rig) read(socket *websocket.Conn) string {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
	defer cancel()
	for {
		_, text, err := socket.Read(ctx)
		if r.ok(err); string(text) != "{}" {
			return string(text)
		}
		r.ok(socket.Write(ctx, websocket.MessageText, nil))
	}
}

func (r rig) hears(socket *websocket.Conn, pattern string) {
	r.Helper()
	if text := r.read(socket); !regexp.MustCompile(pattern).MatchString(text) {
		r.Fatalf("got %.500s, want %s", text, pattern)
	}
}

func TestAWatchOutlivesItsFieldAndItsMaster(t *testing.T) {
	r := start(t, nil)
	socket := r.dial("/objects/x/watch?path=a")
	r.hears(socket, `"status":404`)
	value := map[string][]int{"a": {1, 2}}
	master := r.register("x", &value)
	r.hears(socket, `^{"id":".{36}","version":1,"value":\[1,2\]}$`)
	value["b"] = nil
	r.commit(master)
	value["a"][1] = 3
	r.commit(master)
	r.hears(socket, `^{"version":3,"patch":\[{"op":"replace","path":"/1","value":3}\]}$`)
	delete(value, "a")
	r.commit(master)
	r.hears(socket, `no field.*"status":404`)
	r.ok(master.Close())
	r.hears(socket, `is gone","status":503`)
	r.register("x", &map[string]int{"a": 7})
	for !strings.HasSuffix(r.read(socket), `"version":1,"value":7}`) { // the new master is known before its snapshot is there
	}
}

type counter struct{ N, packed int }

func (c *counter) Pack() ([]byte, error) {
	defer func() { c.packed = c.N }()
	return make([]byte, c.N-c.packed), nil
}

func (c *counter) Unpack(change []byte) error {
	c.N += len(change)
	return nil
}

func TestAPackerAndAGraph(t *testing.T) {
	r := start(t, nil)
	type ring struct {
		N    int
		Next *ring
	}
	packer, graph := new(counter), new(ring)
	graph.Next = graph
	for i, m := range []*object.Master{r.register("0", packer), r.register("1", graph, object.Graph())} {
		socket := r.dial(fmt.Sprintf("/objects/%d/watch", i))
		r.hears(socket, `"N":0`)
		for n := 1; n < 4; n++ {
			*[]*int{&packer.N, &graph.N}[i] = n
			r.commit(m)
			r.answers(fmt.Sprintf("GET /objects/%d?path=N", i), fmt.Sprintf(`200 .*"value":%d`, n))
			r.hears(socket, fmt.Sprintf(`"path":"/N","value":%d`, n))
		}
	}
}

func TestASlowClientSkipsAheadAndHoldsUpNobody(t *testing.T) {
	r := start(t, func(c *Config) { c.MaxClients, c.MaxItems = 3, 1<<20 })
	var value struct {
		N    int
		Text string
	}
	master := r.register("x", &value)
	paced, deaf, quick := r.dial("/objects/x/watch?path=N&paced"), r.dial("/objects/x/watch"), r.dial("/objects/x/watch?path=N")
	r.hears(paced, `"value":0`)
	r.hears(quick, `"value":0`)
	r.answers("GET /objects", "503 .*--max-clients")
	const commits = 100 // far more bytes than a socket holds
	for value.N < commits {
		value.N++
		value.Text = strings.Repeat(fmt.Sprintf("%04d", value.N), 1<<17)
		r.commit(master)
		r.hears(quick, fmt.Sprintf(`"value":%d}`, value.N))
	}
	r.ok(paced.Write(t.Context(), websocket.MessageText, nil))
	r.hears(paced, fmt.Sprintf(`"value":%d}`, commits))
	for messages := 1; !strings.Contains(r.read(deaf), "01000100"); messages++ {
		if messages == commits/2 {
			t.Fatal("versions were queued for a client that did not read")
		}
	}
	r.ok(deaf.CloseNow())
	waittest.Eventually(t, "a place is free", func() bool { return len(r.clients) == 2 })
}

// patched applies an operation as RFC 6902 says.
func patched(t *testing.T, v any, steps []string, o operation) any {
	if len(steps) == 0 {
		return *o.Value
	}
	key, last := strings.NewReplacer("~1", "/", "~0", "~").Replace(steps[0]), len(steps) == 1
	if m, ok := v.(map[string]any); ok {
		if _, has := m[key]; has == (last && o.Op == "add") {
			t.Fatalf("%v does not fit %v", o, m)
		} else if last && o.Op == "remove" {
			delete(m, key)
		} else {
			m[key] = patched(t, m[key], steps[1:], o)
		}
		return m
	}
	list := v.([]any)
	switch i, _ := strconv.Atoi(key); {
	case last && o.Op == "add":
		return slices.Insert(list, i, *o.Value)
	case last && o.Op == "remove":
		return slices.Delete(list, i, i+1)
	default:
		list[i] = patched(t, list[i], steps[1:], o)
		return list
	}
}

// someValue is much the same for one seed, but for what the noise picks.
func someValue(seed uint64, noise *rand.Rand, depth int) any {
	if noise.IntN(12) == 0 {
		seed++
	}
	random := rand.New(rand.NewPCG(seed, 0))
	kind, n := random.IntN(6), random.IntN(6)+noise.IntN(8)/6
	switch {
	case depth == 0 || kind == 0:
		return []any{nil, true, 1.5, strings.Repeat("text", 30)}[random.IntN(4)]
	case kind < 3:
		list := []any{}
		for range n {
			list = append(list, someValue(random.Uint64(), noise, depth-1))
		}
		return list
	}
	m := map[string]any{}
	for _, key := range []string{"", "a/b", "~1", "0", "x", "y"}[:n] {
		m[key] = someValue(random.Uint64(), noise, depth-1)
	}
	return m
}

func TestAPatchGivesTheNewValue(t *testing.T) {
	for seed := range race.Seeds(2000) {
		noise := rand.New(rand.NewPCG(seed, 1))
		held, want := someValue(seed, noise, 3), someValue(seed, noise, 3)
		patch := diff(held, want)
		for _, o := range patch {
			held = patched(t, held, strings.Split(o.Path, "/")[1:], o)
		}
		sent, _ := json.Marshal(patch)
		whole, _ := json.Marshal(want)
		if !reflect.DeepEqual(held, want) || len(sent) > 3*len(whole)+100 || diff(held, want) != nil {
			t.Fatalf("seed %d: %s gives %v, want %s", seed, sent, held, whole)
		}
	}
}
