//go:build unix

package launch

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/collage/collage/co"
)

const asRank = "LAUNCH_TEST_RANK"

func TestMain(m *testing.M) {
	if how := os.Getenv(asRank); how != "" {
		if err := rankMain(how); err != nil {
			log.Fatal(err)
		}
		return
	}
	os.Exit(m.Run())
}

func rankMain(how string) error {
	var cfg co.Config
	cfg.RegisterFlags(flag.NewFlagSet("", flag.ExitOnError))
	if os.Getenv("CO_RANK") == "1" {
		if how == "absent" {
			time.Sleep(time.Minute)
		}
		cfg.Listen = strings.Fields(os.Getenv("RANK_1_LISTENS"))
	}
	if how != "start" {
		node, err := co.Start(context.Background(), cfg)
		if err != nil {
			return err
		}
		return node.Close()
	}
	node, place, err := Start(context.Background(), cfg)
	if err != nil {
		return err
	}
	if place.Rank > 0 {
		fmt.Printf("%d of %d follows %s\n", place.Rank, place.Size, place.Root.Labels()[RankLabel])
	}
	return node.Close()
}

func nodes(how string, n int) Job {
	return Job{Command: os.Args[:1], N: n, Env: []string{asRank + "=" + how, "GORACE=atexit_sleep_ms=0"}}
}

func shell(n int, script string, args ...string) Job {
	return Job{Command: append([]string{"sh", "-c", script, "sh"}, args...), N: n, NoJoin: true}
}

// output runs a job, and returns its standard output.
func output(t *testing.T, job Job) (string, error) {
	t.Parallel()
	var out strings.Builder
	job.Stdout = &out
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	err := Run(ctx, job)
	return out.String(), err
}

func TestRanksMeet(t *testing.T) {
	job, joined := nodes("start", 3), false
	job.Node.Secret = `it's a "secret" with $HOME and \ in its text`
	job.Joined = func(*co.Node) { joined = true }
	out, err := output(t, job)
	got := slices.Sorted(strings.Lines(out))
	if err != nil || !joined || !slices.Equal(got, []string{"[1] 1 of 3 follows 0\n", "[2] 2 of 3 follows 0\n"}) {
		t.Errorf("joined %v, output %q, error %v", joined, out, err)
	}
}

func TestRegisterFlagsIsEnough(t *testing.T) {
	if _, err := output(t, nodes("plain", 3)); err != nil {
		t.Error(err)
	}
}

func TestTakenPortStopsTheJob(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	job := nodes("start", 3)
	job.Env = append(job.Env, "RANK_1_LISTENS="+taken.Addr().String())
	_, err = output(t, job)
	if exit, ok := errors.AsType[*ExitError](err); !ok || exit.Rank != 1 || exit.Code != 1 || !strings.Contains(err.Error(), "address already in use") {
		t.Error(err)
	}
}

func TestTimeoutNamesWhoIsMissing(t *testing.T) {
	job := nodes("absent", 2)
	job.Timeout = 1500 * time.Millisecond
	_, err := output(t, job)
	if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "rank 1 on localhost") {
		t.Error(err)
	}
}

func TestEndingWithoutJoining(t *testing.T) {
	if _, err := output(t, Job{Command: []string{"true"}}); !errors.Is(err, ErrNotJoined) {
		t.Error(err)
	}
}

func TestArgumentsArriveUnchanged(t *testing.T) {
	args := []string{"", " a  b ", `'`, `"'\`, "$HOME `id` $(id) *", "a\n}\nb\n", "-n", "%d", "é\xff\x01\x81"}
	out, err := output(t, shell(1, `printf '%s\0' "$@" | od -An -v -tx1 | tr -d ' \n'`, args...))
	if want := fmt.Sprintf("[0] %x\n", strings.Join(args, "\x00")+"\x00"); err != nil || out != want {
		t.Errorf("got %q, %v; want %q", out, err, want)
	}
}

func TestOutputIsWholeBoundedAndHarmless(t *testing.T) {
	long := "x" + strings.Repeat("é", maxLine/2)
	out, err := output(t, shell(1, `printf 'a\tb\r\n\033[2J\302\233\rc\n\n%s\nend' "$1"`, long))
	want := "[0] a\tb\n[0] \\x1b[2J\\u009b\\rc\n[0] \n[0] " + long[:len(long)-2] + "\n[0] é\n[0] end\n"
	if err != nil || out != want {
		t.Errorf("got %.80q ... %q, %v", out, out[max(0, len(out)-40):], err)
	}
}

func TestExitCodes(t *testing.T) {
	for want, job := range map[string]Job{
		"rank 1 on localhost ended with exit code 7: why": shell(2, `[ $CO_RANK = 0 ] && exec sleep 60; echo why >&2; exit 7`),
		"exit code 137 (signal 9, killed)":                shell(1, `kill -9 $$`),
		"exit code 127":                                   {Command: []string{"/no/such/program"}},
	} {
		if err := Run(t.Context(), job); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestInvalidJobs(t *testing.T) {
	for _, job := range []Job{
		{},
		{Command: []string{"-n"}},
		{Command: []string{"true", "a\x00"}},
		{Command: []string{"true"}, Env: []string{"a b=c"}},
		{Command: []string{"true"}, Hosts: []Host{{Name: "-V"}}},
	} {
		if err := Run(t.Context(), job); !errors.Is(err, ErrInvalid) {
			t.Errorf("%+v: %v", job, err)
		}
	}
}
