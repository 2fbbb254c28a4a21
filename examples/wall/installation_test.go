package main

import (
	"crypto/rand"
	"fmt"
	"image"
	"image/draw"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/collage/collage/examples/internal/pictest"
)

// The application is on host 2, and the tiles on 3 to 5. They are started, checked and recorded from host 1.
const installationFile = `address = "h1:4242"
secret-file = "wall.secret"
secret-overlap = "4s"
ports = "4300-4399"
multicast = "rsp://239.255.42.43:4243?interface=eth0"
peer-timeout = "3s"
announce = "wall"
announce-interface = "eth0"
ssh = ["ssh", "-F", "%s/ssh_config"]

[[process]]
name = "app"
host = "h2"
command = ["./wall", "-role", "app", "-layout", "3x1", "-size", "40x90", "-frames", "0", "-fps", "30", "-grace", "2s", "-model", %q]
`

type installation struct {
	*site
	dir string
}

func (in installation) write(name, text string) {
	if err := os.WriteFile(filepath.Join(in.dir, name), []byte(text), 0o600); err != nil {
		in.t.Fatal(err)
	}
}

func (in installation) command(args ...string) *process {
	return in.on(1, nil, append([]string{in.collage, "-f", in.dir + "/wall.toml"}, args...)...)
}

// checks repeats collage check until it says this.
func (in installation) checks(code int, pattern string, args ...string) {
	in.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(200 * time.Millisecond) {
		p := in.command(append([]string{"check"}, args...)...)
		if p.Wait() == code && regexp.MustCompile(pattern).MatchString(p.Text()) {
			return
		} else if time.Now().After(deadline) {
			in.t.Fatalf("check says %q, and never %q", p.Text(), pattern)
		}
	}
}

// running lists a host's processes whose command lines have a text.
func (in installation) running(host int, text string) (found []*os.Process) {
	out, _ := exec.Command("ip", "netns", "pids", fmt.Sprint("h", host)).Output()
	all := processes()
	for word := range strings.FieldsSeq(string(out)) {
		if pid, _ := strconv.Atoi(word); all[pid] != "" && strings.Contains(all[pid], text) {
			p, _ := os.FindProcess(pid)
			found = append(found, p)
		}
	}
	return found
}

func (in installation) signal(host int, text string, s os.Signal) {
	for _, p := range in.running(host, text) {
		_ = p.Signal(s)
	}
}

func (in installation) sh(script string) {
	if out, err := exec.Command("sh", "-ec", script).CombinedOutput(); err != nil {
		in.t.Fatalf("%v: %s", err, out)
	}
}

func TestNetlabInstallation(t *testing.T) {
	s := newSite(t)
	if s == nil {
		return
	}
	in, secret := installation{s, filepath.Dir(s.wall)}, rand.Text()+rand.Text()
	in.sh("mount -t tmpfs none /dev/shm") // the lab's own, as a host without power leaves a file there
	file := fmt.Sprintf(installationFile, in.dir, tetrahedron(t))
	for tile, name := range []string{"left", "middle", "right"} {
		file += fmt.Sprintf("[[process]]\nname = %q\nhost = 'h%d'\ncommand = ['./wall', '-role', 'tile', '-tile', '%d']\n", name, tile+3, tile)
	}
	in.write("wall.toml", file)
	in.write("wall.secret", secret)
	in.write("old.secret", secret)
	const well = "^ok: "
	in.checks(1, "No node answers at tcp://h1:4242")
	run := in.command("run")
	run.Expect("all have joined")
	in.checks(0, well)
	in.command("nodes", "--cluster", "wall", "--cluster-interface", "eth0").Expect(`\nmiddle `)

	t.Log("a tile is killed, and can't start for a while")
	if err := os.Rename(s.wall, s.wall+".away"); err != nil {
		t.Fatal(err)
	}
	in.signal(3, "-role tile", os.Kill)
	run.Expect(`left on h3 ended with exit code 137.*starting it again`)
	in.checks(1, `3 of its 4 members\. Missing: left\.`)
	if err := os.Rename(s.wall+".away", s.wall); err != nil {
		t.Fatal(err)
	}
	in.checks(0, well)

	t.Log("one host loses its power, and another its cable")
	in.sh("ip link set p4 down; ip link set p5 down")
	in.signal(4, "", os.Kill)
	in.checks(1, `Missing: middle and right\.`)
	run.Expect(`right on h5 ended with exit code 255`)
	if left := in.running(5, "-role tile"); len(left) > 0 {
		t.Error("the host that was cut off still has its tile, and is about to get a second")
	}
	s.named(4, nil, "/usr/sbin/sshd", "-D", "-e", "-f", in.dir+"/sshd_config").Expect("Server listening")
	in.sh("ip link set p4 up; ip link set p5 up")
	in.checks(0, well)

	t.Log("the secret is replaced during a recording")
	record := in.command("record", "frame", "mesh", "--out", in.dir+"/wall.rec")
	record.Expect("recording to .* with barrier swap")
	before := len(run.Text())
	in.write("wall.secret", rand.Text()+rand.Text())
	in.checks(1, "wrong secret", "--secret-file", in.dir+"/old.secret")
	in.checks(0, well)
	if since := run.Text()[before:]; strings.Count(since, "the secret is replaced") != 5 || strings.Contains(since, "dropped out") || strings.Contains(since, "launcher: ") {
		t.Errorf("while the secret was replaced:\n%s", since)
	}
	in.signal(3, "-role tile", os.Kill)
	run.Expect(`left on h3 ended`)
	in.checks(0, well)
	in.command("set", "frame", "Camera.Pitch", "-0.4", "--wait", "30s").Succeeds()
	if all := fmt.Sprint(processes(), run.Text()); strings.Contains(all, secret) {
		t.Errorf("the secret shows in %s", all)
	}

	t.Log("the wall ends, and its recording is replayed to fresh tiles")
	in.signal(2, "-role app", os.Interrupt)
	run.Succeeds()
	record.Succeeds()
	replay := s.on(1, nil, s.collage, "replay", in.dir+"/wall.rec", "--speed", "8", "--listen", "tcp://:4242", "--secret-file", in.dir+"/wall.secret")
	var tiles []*process
	for tile := range 3 {
		tiles = append(tiles, s.on(tile+3, nil, s.wall, "-role", "tile", "-tile", fmt.Sprint(tile), "-out", "tile.png", "-co-join", "h1:4242", "-co-secret-file", in.dir+"/wall.secret"))
	}
	replay.Succeeds()
	joined := image.NewRGBA(image.Rect(0, 0, 120, 90))
	for i, tile := range tiles {
		tile.Succeeds()
		data, _ := os.ReadFile(tile.Dir() + "/tile.png")
		part, err := png.Decode(strings.NewReader(string(data)))
		if err != nil {
			t.Fatal(err)
		}
		draw.Draw(joined, part.Bounds().Add(image.Pt(40*i, 0)), part, image.Point{}, draw.Src)
	}
	pictest.Equal(t, in.dir+"/wall.png", joined)
}
