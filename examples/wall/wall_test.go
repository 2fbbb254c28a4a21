package main

import (
	"crypto/rand"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/collage/collage/internal/testutil/conntest"
)

func TestJoinedTilesEqualOnePicture(t *testing.T) {
	t.Parallel()
	app := start(t, "-layout", "3x2", "-size", "107x91", "-frames", "12", "-grace", "30s")
	app.Expect(`12 frames in .* frames/s\nbarrier latency +median \d.*\nswap skew +median \d`)
	if frame := app.showed("", 321, 182); frame != 12 {
		t.Errorf("the picture is of frame %d, want 12", frame)
	}
}

func TestWallOverMulticast(t *testing.T) {
	t.Parallel()
	app := start(t, "-multicast", conntest.Group(t), "-size", "40x30", "-frames", "30", "-grace", "30s")
	if app.Number(`multicast +(\d+) bytes`) < 1000 {
		t.Error("the frames did not go through the group")
	}
	app.showed("", 80, 60)
}

func TestBunny(t *testing.T) {
	const bunny = "/usr/share/glmark2/models/bunny.obj"
	if _, err := os.Stat(bunny); err != nil {
		t.Skipf("needs the Stanford bunny from Debian's glmark2-data: %v", err)
	}
	t.Parallel()
	app := start(t, "-model", bunny, "-frames", "5", "-grace", "30s")
	app.Expect("69666 triangles")
	app.showed(bunny, 960, 540)
}

func TestSecretReachesChildrenButNoCommandLine(t *testing.T) {
	t.Parallel()
	secret, model := rand.Text()+rand.Text(), tetrahedron(t)
	args := []string{"-co-secret-file", writeFile(t, "secret", secret+"\n"), "-model", model, "-size", "40x30", "-frames", "3", "-grace", "30s"}
	app := start(t, args...)
	app.showed(model, 80, 60)

	o, err := parseOptions(args)
	if err != nil {
		t.Fatal(err)
	}
	if public := strings.Join(tileArgs(o, 0, "tcp://127.0.0.1:1"), " ") + app.Text(); strings.Contains(public, secret) {
		t.Errorf("the secret is in %q", public)
	}
}

func TestChildrenEndWithAKilledApplication(t *testing.T) {
	t.Parallel()
	app := start(t, "-model", tetrahedron(t), "-size", "40x30", "-frames", "0")
	app.Expect("4 of 4 tiles")
	app.Kill() // returns once the children have let go of its output too
}

func TestBadInputIsNamed(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	taken := listener.Addr().String()
	damaged := writeFile(t, "damaged.obj", "v 0 0 0\nv 1 0 0\nv 0 1 O\nf 1 2 3\n")

	for _, c := range []struct {
		args []string
		want string
	}{
		{[]string{"-model", damaged}, damaged + `:3: vertex has "O", which is not a finite number`},
		{[]string{"-model", "missing.obj"}, "missing.obj"},
		{[]string{"-co-listen", "tpc://127.0.0.1:4242"}, `"tpc"`},
		{[]string{"-role", "tile", "-tile", "0", "-co-join", "127.0.0.1:42x2"}, "42x2"},
		{[]string{"-co-listen", taken}, taken},
		{[]string{"-http", taken}, taken},
		{[]string{"-http", "8080"}, "want host:port"},
		{[]string{"-role", "app", "-co-listen", "pipe://wall"}, "inside this process"},
		{[]string{"-role", "tile", "-tile", "0"}, "needs the application's address"},
		{[]string{"-role", "tile", "-model", "x.obj"}, "-model is the application's flag"},
		{[]string{"-role", "master"}, "want all, app, standby or tile"},
		{[]string{"-role", "standby"}, "needs the application's address"},
		{[]string{"-role", "standby", "-frames", "9"}, "-frames is the application's flag"},
		{[]string{"-role", "app", "-standby", "-voters", "a,b,c"}, `lack this node, whose name is "app"; see -voters`},
		{[]string{"-standby", "-voters", "app,app,standby"}, `two voters have the name "app"`},
		{[]string{"-standby", "-co-listen", "pipe://wall"}, "a standby cannot reach it"},
		{[]string{"-standby", "-model", "missing.obj"}, "missing.obj"},
		{[]string{"-start", "0s"}, "-start 0s: want more than 0"},
		{[]string{"-layout", "2x0"}, "as in 3x2"},
		{[]string{"-layout", "40x1"}, "19200x270 pixels"},
		{[]string{"-out", "nowhere/wall.png"}, "-out nowhere/wall.png"},
		{[]string{"bunny.obj"}, "a model goes after -model"},
	} {
		start(t, c.args...).Refuses(c.want)
	}
}
