package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/testutil/recorded"
	"github.com/collage/collage/object"
)

const token = "0123456789abcdef"

type rig struct {
	*testing.T
	*Gateway
	app *co.Node
	url string
}

func start(t *testing.T, change func(*Config)) rig {
	t.Parallel()
	cfg := Config{Write: true, Token: token, MaxClients: 8, MaxBody: 100, MaxItems: 1000, Timeout: 30 * time.Second, Patience: 30 * time.Second}
	if change != nil {
		change(&cfg)
	}
	nodes := cotest.Cluster(t, 2)
	g := New(t.Context(), nodes[1], cfg)
	server := httptest.NewServer(g)
	t.Cleanup(server.Close)
	return rig{t, g, nodes[0], server.URL}
}

func (r rig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r rig) register(name string, value any, opts ...object.RegisterOption) *object.Master {
	r.Helper()
	m, err := object.Register(r.app, value, append(opts, object.Name(name))...)
	r.ok(err)
	return m
}

func (r rig) commit(m *object.Master) {
	r.Helper()
	_, err := m.Commit(r.Context())
	r.ok(err)
}

// answers sends "METHOD PATH BODY" with the token, and matches the status, the CORS header if any, and the body.
func (r rig) answers(line, pattern string, headers ...string) {
	r.Helper()
	parts := append(strings.SplitN(line, " ", 3), "")
	request, err := http.NewRequest(parts[0], r.url+parts[1], strings.NewReader(parts[2]))
	r.ok(err)
	request.Header.Set("Authorization", "Bearer "+token)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if request.Header.Set(name, value); name == "Host" {
			request.Host = value
		}
	}
	response, err := http.DefaultClient.Do(request)
	r.ok(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	r.ok(err)
	got := fmt.Sprint(response.StatusCode, " ", response.Header.Get("Access-Control-Allow-Origin"), string(body))
	if !regexp.MustCompile("^" + pattern).MatchString(got) {
		r.Errorf("%s %v: got %s, want %s", line, headers, got, pattern)
	}
}

func TestRoutesKeepTheirRecord(t *testing.T) {
	lines := []string{"GET /collage.js"}
	for _, to := range routes {
		lines = append(lines, to.pattern)
		for _, key := range to.query {
			lines = append(lines, to.pattern+"?"+key)
		}
	}
	for _, name := range regexp.MustCompile(`(?m)^export \w+ \w+|^  (?:async )?[a-z]\w*\(.*\) \{$`).FindAllString(string(module), -1) {
		if !strings.Contains(name, "constructor(open") { // Watch is not exported
			lines = append(lines, "collage.js: "+strings.Trim(name, " {"))
		}
	}
	for _, body := range []any{listed{}, snapshot{}, difference{}, failure{}} {
		var fields map[string]any
		if text, err := json.Marshal(body); err != nil || json.Unmarshal(text, &fields) != nil {
			t.Fatal(body, err)
		}
		for name := range fields {
			lines = append(lines, fmt.Sprintf("%T has %s", body, name))
		}
	}
	recorded.Check(t, "../../../../api/gateway.txt", lines)
}

func TestReadAndChange(t *testing.T) {
	r := start(t, nil)
	type stage struct {
		Seed  uint64
		Title string
		Eye   [3]float32
		Cues  map[string]int
	}
	master := r.register("a/b c", &stage{Title: "<b>"})
	go func(ctx context.Context) {
		for ctx.Err() == nil {
			_, _ = master.Sync(ctx, object.Next)
			_, _ = master.Commit(ctx)
		}
	}(t.Context())
	r.register("mesh", new(make([][3]float32, 300)))
	const at = " /objects/a%2Fb%20c"
	for _, c := range [][2]string{
		{"GET /objects", `200 {"objects":\[{"name":"a/b c","node":".+","id":".{36}","version":1},{"name":"mesh"`},
		{"GET" + at, `200 {"id":".{36}","version":1,"value":{"Cues":null,"Eye":\[0,0,0\],"Seed":0,"Title":"<b>"}}`},
		{"PUT" + at + "?path=Seed 18446744073709551615", `200 .*"version":2`},
		{"GET" + at + "?path=Seed", `200 .*"version":2,"value":18446744073709551615}`},
		{"PUT" + at + "?path=Cues.x 1", `404 .*the parameter add`},
		{"PUT" + at + "?path=Cues.x&add 1", `200 .*"version":3`},
		{"PUT" + at + "?path=Cues.y&add=false 1", `400 .*takes no value`},
		{"PUT" + at + `?path=Eye.0 "x"`, `422 .*float32`},
		{"PUT" + at + "?path=Title hello", `400 .*not JSON: line 1`},
		{"PUT" + at + "?path=Title", `400 .*not JSON`},
		{"PUT" + at + "?pth=Title {}", `400 .*pth`},
		{"PUT" + at + "?path=Title;x {}", `400 .*query`},
		{"PUT" + at + " " + strings.Repeat(" ", 101), `413 .*100 bytes`},
		{"GET" + at + "?path=Nothing", `404 .*has Cues, Eye`},
		{"GET" + at + "/watch", `426 `},
		{"GET" + at, `200 .*"version":3`},
		{"GET /objects/mesh", `422 .*1201 items`},
		{"GET /objects/mesh?path=299", `200 .*\[0,0,0\]`},
		{"DELETE /objects/mesh", `405 `},
	} {
		r.answers(c[0], c[1])
	}
}

func TestWhatDoesNotComeInTime(t *testing.T) {
	r := start(t, func(c *Config) { c.Patience = 50 * time.Millisecond })
	r.register("deaf", new(1))
	r.answers("PUT /objects/deaf 2", "504 .*has not taken the change")
	r.Timeout = time.Nanosecond // over before the feed is asked
	for i := range 100 {
		r.answers(fmt.Sprint("GET /objects/absent", i), "404 .*no node within reach")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.feeds) > r.MaxClients {
		t.Errorf("%d names are still looked for", len(r.feeds))
	}
}

func TestCommands(t *testing.T) {
	r := start(t, nil)
	double := func(_ context.Context, _ *co.Peer, req struct{ N int64 }) (int64, error) {
		if req.N < 0 {
			return 0, errors.New("it is negative")
		}
		return 2 * req.N, nil
	}
	co.NewCommand[struct{ N int64 }, int64]("double").Handle(r.app, double)
	object.NewCommand[struct{ N int64 }, int64]("double").Handle(r.register("x", new(1)), double)
	for _, at := range []string{"/objects/x", "/nodes/" + r.app.Name(), "/nodes/" + r.app.ID().String()} {
		at = "POST " + at + "/commands/"
		r.answers(at+`double {"N":4611686018427387903}`, `200 {"value":9223372036854775806}`)
		r.answers(at+`double`, `200 {"value":0}`)
		r.answers(at+`double {"N":-1}`, `502 .*it is negative`)
		r.answers(at+`double {"N":"x"}`, `422 `)
		r.answers(at+`triple`, `404 .*triple`)
		r.answers(at+`co:stats`, `403 .*library's own`)
	}
	r.answers("POST /nodes/nobody/commands/double", "404 .*nobody")
}

func TestWhoIsLetIn(t *testing.T) {
	r := start(t, func(c *Config) {
		c.Names, c.Hosts, c.Origins = []string{"open"}, []string{"head"}, []string{"https://panel.example"}
	})
	r.register("open", new(1))
	r.register("hidden", new(1))
	r.answers("GET /objects", `200 {"objects":\[{"name":"open"[^{]*$`)
	for _, to := range routes {
		line := strings.NewReplacer("{name}", "open", "{command}", "open", "{node}", "n").Replace(to.pattern)
		for _, header := range []string{"Authorization: ", "Authorization: Bearer " + token[1:], "Authorization: Basic " + token} {
			r.answers(line, "401 ", header)
		}
		for _, header := range []string{"Host: other.example", "Origin: http://other.example", "Origin: null", "Origin: http://127.0.0.1:1", "Origin: http://panel.example"} {
			r.answers(line, "403 .*--(host|origin)", header)
		}
		for _, part := range []string{"{name}", "{command}"} {
			if strings.Contains(to.pattern, part) {
				r.answers(strings.NewReplacer(part, "hidden", "{name}", "open", "{command}", "open", "{node}", "n").Replace(to.pattern), "403 .*not among")
			}
		}
		if r.Write = false; !strings.HasPrefix(line, "GET") {
			r.answers(line, "403 .*read-only")
		}
		r.Write = true
	}
	r.answers("GET /objects/open", "403 ", "Sec-Fetch-Site: cross-site")
	r.answers("GET /objects/open", "200 {", "Host: HEAD:80", "Origin: http://head:80")
	r.answers("GET /objects/open", "200 https://panel.example{", "Origin: https://panel.example", "Sec-Fetch-Site: cross-site")
	r.answers("OPTIONS /objects/open", "204 https://panel.example", "Origin: https://panel.example", "Authorization: ")
	r.answers("GET /collage.js", "200 //", "Authorization: ")
}
