package main

import (
	"crypto/rand"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/collage/collage/internal/testutil/conntest"
	"github.com/collage/collage/internal/testutil/proctest"
)

const (
	sampled = "WALL_TEST_SAMPLED" // makes a process print its usage on SIGUSR1

	// heapSlack covers what the runtime caches. It does not grow, so a longer soak finds a smaller leak.
	heapSlack = 160 << 10
	// goroutineSlack is the number of idle handler goroutines that a node keeps once it has needed them.
	goroutineSlack = 4
	// forgetting is well above the 15 s for which a node holds a killed peer's QUIC connection.
	forgetting = 40 * time.Second
)

func init() {
	if os.Getenv(sampled) == "" {
		return
	}
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGUSR1)
	go func() {
		for range asked {
			runtime.GC()
			runtime.GC() // the second empties each sync.Pool
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			open, err := os.ReadDir("/proc/self/fd")
			if err != nil {
				log.Fatal(err)
			}
			fmt.Printf("usage %d %d %d\n", memory.HeapAlloc, runtime.NumGoroutine(), len(open))
		}
	}()
}

type usage struct{ Heap, Goroutines, Descriptors int }

func (u usage) least(v usage) usage {
	return usage{min(u.Heap, v.Heap), min(u.Goroutines, v.Goroutines), min(u.Descriptors, v.Descriptors)}
}

func (u usage) exceeds(early usage) bool {
	return u.Heap > early.Heap+heapSlack || u.Goroutines > early.Goroutines+goroutineSlack ||
		u.Descriptors > early.Descriptors
}

func (p *process) usage() usage {
	p.t.Helper()
	p.Signal(syscall.SIGUSR1)
	var n [3]int
	for i, text := range p.Expect(`usage (\d+) (\d+) (\d+)\n`) {
		n[i], _ = strconv.Atoi(text)
	}
	return usage{n[0], n[1], n[2]}
}

// A soak is a wall whose tiles 0 and 1 last, and whose tiles 2 and 3 come and go.
type soak struct {
	t       *testing.T
	flags   []string   // of every process
	joins   []string   // the application, and tile 0, so that it too has peers that come and go
	watched []*process // the same two
	visits  int
}

func (s *soak) start(args ...string) *process {
	// The runtime keeps caches for each thread, which on a large machine would outgrow heapSlack.
	return &process{proctest.StartEnv(s.t, []string{sampled + "=1", "GOMAXPROCS=2"}, append(args, s.flags...)...), s.t}
}

func (s *soak) tile(index int, args ...string) *process {
	for _, address := range s.joins {
		args = append(args, "-co-join", address)
	}
	return s.start(append(args, "-role", "tile", "-tile", strconv.Itoa(index))...)
}

func (s *soak) dismiss(tile *process, index int, kill bool) {
	if kill {
		tile.Kill()
	} else {
		tile.Signal(os.Interrupt)
		tile.Succeeds()
	}
	s.watched[0].Expect(fmt.Sprintf("tile %d dropped out", index))
}

// churn brings tiles into step and ends them, for d and at least so many times. With kills, half get kill -9.
func (s *soak) churn(d time.Duration, atLeast int, kills bool) {
	app, pace := s.watched[0], time.Tick(100*time.Millisecond)
	for end, enough := time.Now().Add(d), s.visits+atLeast; time.Now().Before(end) || s.visits < enough; s.visits++ {
		<-pace
		index := 2 + s.visits%2
		tile := s.tile(index)
		app.Expect(fmt.Sprintf("tile %d is in step", index))
		s.dismiss(tile, index, kills && s.visits/2%2 == 0)
	}
}

// rest samples the running wall for d, or until done. It returns the lowest figures:
// frames in flight and peers not yet missed come and go, and a leak stays.
func (s *soak) rest(d time.Duration, done func([]usage) bool) []usage {
	low, pace := []usage{s.watched[0].usage(), s.watched[1].usage()}, time.Tick(200*time.Millisecond)
	for end := time.Now().Add(d); time.Now().Before(end) && !done(low); {
		<-pace
		for i, p := range s.watched {
			low[i] = low[i].least(p.usage())
		}
	}
	return low
}

func soakWall(t *testing.T, d time.Duration, atLeast int, listen, grace string, flags ...string) {
	s := &soak{t: t, flags: flags}
	app := s.start("-role", "app", "-co-listen", listen, "-grace", grace,
		"-model", tetrahedron(t), "-size", "16x12", "-frames", "0")
	s.joins = []string{app.Expect(`application at (\S+)\n`)[0]}
	second := "unix://@wall-soak-" + rand.Text()
	s.watched = []*process{app, s.tile(0, "-co-listen", second)}
	s.joins = append(s.joins, second)
	s.tile(1)
	first := []*process{s.tile(2), s.tile(3)} // the first frame waits for all
	app.Expect("4 of 4 tiles")
	for i, tile := range first {
		s.dismiss(tile, 2+i, false)
	}

	// This fills the pools and tables. A killed tile would linger, and hide a leak of its size.
	s.churn(0, 24, false)
	early, warm := s.rest(2*time.Second, func([]usage) bool { return false }), s.visits
	s.churn(d, atLeast, true)
	late := s.rest(forgetting, func(u []usage) bool { return !u[0].exceeds(early[0]) && !u[1].exceeds(early[1]) })

	t.Logf("%d tiles came and went between the samples, and the wall is at frame %d",
		s.visits-warm, app.Number(`frame +(\d+) .* 2 of 4 tiles`))
	for i, name := range []string{"the application", "tile 0"} {
		if t.Logf("%s: early %+v, late %+v", name, early[i], late[i]); late[i].exceeds(early[i]) {
			t.Errorf("%s grew", name)
		}
	}
}

func TestLongWallStaysFlatWhileTilesComeAndGo(t *testing.T) {
	if os.Getenv("CO_TEST_LONG") != "1" {
		t.Skip("takes half a minute: set CO_TEST_LONG=1, and CO_TEST_SOAK=10m for more")
	}
	d := 10 * time.Second
	if text := os.Getenv("CO_TEST_SOAK"); text != "" {
		var err error
		if d, err = time.ParseDuration(text); err != nil || d < time.Second {
			t.Fatalf("CO_TEST_SOAK=%s: want a duration of at least 1s, as in 10m", text)
		}
	}
	t.Run("tcp", func(t *testing.T) {
		t.Parallel()
		soakWall(t, d, 100, "tcp://127.0.0.1:0", "1h") // a dead tile needs no grace
	})
	t.Run("quic, multicast and a secret", func(t *testing.T) {
		t.Parallel()
		soakWall(t, d, 8, "quic://127.0.0.1:0", "2s", // here each kill costs the grace
			"-multicast", conntest.Group(t), "-co-secret-file", writeFile(t, "secret", rand.Text()+rand.Text()))
	})
}
