package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/internal/testutil/netlabtest"
	"github.com/collage/collage/internal/testutil/proctest"
)

func TestTopRestoresTheTerminal(t *testing.T) {
	address := topCluster(t)
	for key, want := range map[string]int{"\x03": cli.Interrupted, "q": cli.OK} {
		screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK, 0)
		if err != nil {
			t.Skipf("no terminals: %v", err)
		}
		defer screen.Close()
		check := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		check(screen.SetDeadline(time.Now().Add(proctest.Limit)))
		fd := int(screen.Fd())
		check(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
		number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
		check(err)
		tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
		check(err)
		defer tty.Close()
		before, err := unix.IoctlGetTermios(fd, unix.TCGETS)
		check(err)
		var seen string
		await := func(text string) {
			t.Helper()
			for buffer := make([]byte, 4096); !strings.Contains(seen, text); {
				n, err := screen.Read(buffer)
				if seen += string(buffer[:n]); err != nil {
					t.Fatalf("no %q in %q: %v", text, seen, err)
				}
			}
		}

		self, err := os.Executable()
		check(err)
		p := proctest.StartProgram(t, "sh", []string{"TERM=xterm"}, "-c", `exec "$0" top --join "$1" <"$2" >"$2"`, self, address, tty.Name())
		await("holds up barrier swap:")
		check(unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 5, Col: 14}))
		await(`slow\x1b[2J h…`)
		_, err = screen.WriteString(key)
		check(err)
		await("\x1b[?25h\x1b[?1049l")
		if code := p.Wait(); code != want {
			t.Errorf("exit code %d after %q", code, key)
		}
		if after, err := unix.IoctlGetTermios(fd, unix.TCGETS); err != nil || *after != *before {
			t.Errorf("the terminal was %+v and is %+v: %v", before, after, err)
		}
	}
}

func TestNetlabTopNamesTheSlowTile(t *testing.T) {
	if !netlabtest.Inside(t, "--hosts", "5") {
		return
	}
	wall := filepath.Join(t.TempDir(), "wall")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", wall, "../../examples/wall").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	collage, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	head := "tcp://" + netlabtest.IP(1) + ":4242"
	on := func(host int, program, args string) *proctest.Process {
		env := []string{"CO_SECRET=Zq4vN8sK1xW6cT3bH9mJ2fR7yL5dG0pA"}
		if host > 1 {
			env = append(env, "CO_JOIN="+head)
		}
		cmd := netlabtest.Command(host, program, strings.Fields(args)...)
		return proctest.StartProgram(t, cmd.Path, env, cmd.Args[1:]...)
	}
	on(1, wall, "-role app -layout 3x1 -size 96x96 -frames 0 -out= -co-listen "+head).Expect("waiting for tiles")
	var tiles []*proctest.Process
	for i := range 3 {
		tiles = append(tiles, on(2+i, wall, "-role tile -tile "+strconv.Itoa(i)))
	}
	top := on(5, collage, "top --interval 200ms")
	top.Expect(`Nobody holds up barrier swap: [\d.]+ rounds/s`)

	const yaw = `"Yaw": ?([\d.]+)[,}\s]`
	get := on(5, collage, "get frame")
	get.Expect(`"Camera"`)
	get.Expect(yaw)
	get.Succeeds()
	watch := on(5, collage, "watch frame")
	if first, second := watch.Expect(yaw), watch.Expect(yaw); first[len(first)-1] == second[len(second)-1] {
		t.Errorf("the camera stands still at %v", first)
	}
	watch.Kill()

	slow, done := tiles[1].Pid(), make(chan struct{})
	var pulses sync.WaitGroup
	stop := sync.OnceFunc(func() { close(done); pulses.Wait() })
	defer stop()
	pulses.Go(func() {
		for {
			_ = syscall.Kill(slow, syscall.SIGSTOP)
			time.Sleep(80 * time.Millisecond)
			_ = syscall.Kill(slow, syscall.SIGCONT)
			select {
			case <-done:
				return
			case <-time.After(20 * time.Millisecond):
			}
		}
	})
	t.Log(top.Expect(`(?m)^(tile-1 holds up barrier swap: .* of the time)`))
	stop()

	tiles[2].Signal(syscall.SIGSTOP)
	top.Expect(`tile-2 +silent`)
	tiles[2].Kill()
	top.Expect(`tile-2 +gone`)
}
