package main

import (
	"encoding/json"
	"image"
	"image/jpeg"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/collage/collage/examples/internal/cli"
	"github.com/collage/collage/examples/internal/raster"
	"github.com/collage/collage/internal/webguard"
)

func TestServedWallShowsPicturesAndFigures(t *testing.T) {
	t.Parallel()
	app := start(t, "-serve", "-model", tetrahedron(t), "-size", "40x30")
	url := app.Expect(`watch the wall at (http://127\.0\.0\.1:\d+/)`)[0]
	app.Expect(`frame +\d+  .*4 of 4 tiles`) // no total: it runs until Ctrl-C
	get := func(path string) *http.Response {
		for range 30 {
			response, err := http.Get(url + path)
			if err != nil {
				t.Fatal(err)
			}
			if response.StatusCode != http.StatusNoContent {
				return response
			}
			response.Body.Close()
		}
		t.Fatalf("%s never had content", path)
		return nil
	}

	first := get("picture?after=0")
	defer first.Body.Close()
	second := get("picture?after=" + first.Header.Get("Wall-Frame"))
	defer second.Body.Close()
	if img, err := jpeg.Decode(second.Body); err != nil || img.Bounds() != image.Rect(0, 0, 80, 60) {
		t.Errorf("the picture is not an 80×60 JPEG: %v", err)
	}
	if frame := second.Header.Get("Wall-Frame"); frame == first.Header.Get("Wall-Frame") {
		t.Errorf("got frame %s twice", frame)
	}

	response := get("figures")
	defer response.Body.Close()
	var f figures
	if err := json.NewDecoder(response.Body).Decode(&f); err != nil || f.FPS <= 0 || f.Latency.Median <= 0 || len(f.InStep) != 4 {
		t.Errorf("figures are %+v, %v", f, err)
	}
}

func TestOnlyThePageTurnsTheModel(t *testing.T) {
	o := &options{layout: Layout{cli.Size{X: 1, Y: 1}, cli.Size{X: 1, Y: 1}}}
	d := newDirector(o, newMonitor(o.layout, io.Discard))
	handler := webguard.Handler("wall.test", routes(d))
	const own, drag = "127.0.0.1:8080", `{"Yaw": 0.5, "Pitch": 0.25}`
	for _, c := range []struct {
		method, host, path, header, body string
		want                             int
	}{
		{"GET", own, "/", "Sec-Fetch-Site: cross-site", "", 200},
		{"GET", "localhost:8080", "/page/wall.js", "", "", 200},
		{"GET", "[::1]", "/figures", "", "", 200},
		{"GET", "wall.test:8080", "/figures", "", "", 200},
		{"GET", "other.test:8080", "/figures", "", "", 403},
		{"GET", own, "/picture?after=0", "Sec-Fetch-Site: cross-site", "", 403},
		{"GET", own, "/picture?after=x", "", "", 400},
		{"GET", own, "/turn", "", drag, 405},
		{"POST", own, "/turn", "Origin: http://other.test", drag, 403},
		{"POST", own, "/turn", "Sec-Fetch-Site: same-site", drag, 403},
		{"POST", own, "/turn", "", `{"Yaw": 1e300}`, 400},
		{"POST", own, "/turn", "", strings.Repeat(" ", 2000) + drag, 400},
		{"POST", own, "/turn", "Sec-Fetch-Site: same-origin", drag, 204},
	} {
		r, w := httptest.NewRequest(c.method, "http://"+c.host+c.path, strings.NewReader(c.body)), httptest.NewRecorder()
		if name, value, ok := strings.Cut(c.header, ": "); ok {
			r.Header.Set(name, value)
		}
		if handler.ServeHTTP(w, r); w.Code != c.want {
			t.Errorf("%s %s%s (%s): status %d, want %d", c.method, c.host, c.path, c.header, w.Code, c.want)
		}
	}

	// Only the last request counts, and the model rests where it was left.
	var f Frame
	d.direct(&f, 1)
	if want := (raster.Camera{Yaw: cameraAt(0).Yaw + 0.5, Pitch: cameraAt(0).Pitch + 0.25}); f.Camera != want {
		t.Errorf("the camera is %+v, want %+v", f.Camera, want)
	}
	d.turn(raster.Camera{Pitch: 9})
	if d.direct(&f, 2); math.Abs(f.Camera.Pitch-math.Pi/2) > 1e-9 {
		t.Errorf("a long drag gave a pitch of %v, want the view from above", f.Camera.Pitch)
	}
}
