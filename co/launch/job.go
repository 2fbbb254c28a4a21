package launch

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/transport/address"
)

// ErrInvalid is matched by the error for a Job that can't be run as it is written.
var ErrInvalid = errors.New("invalid job")

// A Job is a program to run several times, or a list of processes to keep running.
type Job struct {
	// Command is the program and its arguments, which arrive unchanged.
	Command []string
	// N is the number of processes. The default is one for each slot.
	N int
	// Hosts take the ranks in order, and again from the first once all slots are full.
	// The default is this host.
	Hosts []Host
	// Processes takes the place of Command, N and Hosts. One that ends stops no other, and Timeout does not apply.
	// They get the secret in a file, which follows [co.Node.SetSecret] on the launcher's node.
	Processes []Process
	// Dir is where the processes run, or at home on a host that lacks it. The default is this process's directory.
	Dir string
	// Env adds NAME=value entries. Local processes also inherit this one's environment,
	// and remote ones its CO_ settings.
	Env []string
	// SSH is the command that reaches a host, with its options. The default is ssh.
	SSH []string

	// Node sets up the launcher's own node, which the processes join. They get its Secret and Ports.
	// With remote hosts it listens on all interfaces by default, and a missing secret is made.
	Node co.Config
	// NoJoin is for programs that start no node. They only have to start.
	NoJoin bool
	// Timeout bounds the wait until all have joined, and those that call [Start] have reached rank 0.
	// The default is 30 s; negative is for ever.
	Timeout time.Duration
	// Grace is the time between SIGTERM and SIGKILL. The default is 5 s.
	Grace time.Duration
	// Listening, if set, is called with the launcher's node before any process starts. An error ends the job.
	Listening func(*co.Node) error
	// Joined, if set, is called on a goroutine of its own once all have joined. Run waits for
	// it, and closes the node when the processes have ended.
	Joined func(*co.Node)

	// Stdout and Stderr get whole lines, one at a time, each with its rank or name in front and
	// with control characters spelled out. Nil discards them.
	Stdout, Stderr io.Writer
}

var envEntry = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*=`)

func checkCommand(command, env []string) error {
	switch {
	case len(command) == 0 || command[0] == "":
		return errors.New("it has no program")
	case command[0][0] == '-':
		return fmt.Errorf("%q is an option, not a program", command[0])
	case strings.Contains(strings.Join(slices.Concat(command, env), ""), "\x00"):
		return errors.New("no argument or variable can hold a NUL byte")
	}
	for _, entry := range env {
		if name, _, _ := strings.Cut(entry, "="); !envEntry.MatchString(entry) {
			return fmt.Errorf("variable %q is not of the form NAME=value", name)
		}
	}
	return nil
}

// prepare checks the job and fills in its defaults. It returns each process's host.
func (j *Job) prepare() (hosts []Host, err error) {
	switch {
	case strings.Contains(j.Node.Secret, "\x00"):
		err = errors.New("no secret can hold a NUL byte")
	case j.Grace < 0:
		err = fmt.Errorf("a grace of %v is negative", j.Grace)
	case len(j.Processes) > 0:
		hosts, err = j.processHosts()
	default:
		if err = checkCommand(j.Command, j.Env); err == nil {
			hosts, err = assign(j.Hosts, j.N)
		}
	}
	if err != nil {
		return nil, err
	}
	j.Timeout, j.Grace = cmp.Or(j.Timeout, 30*time.Second), cmp.Or(j.Grace, 5*time.Second)
	if len(j.SSH) == 0 {
		j.SSH = []string{"ssh"}
	}
	if anyRemote(hosts) {
		if !secured(j.Node) {
			j.Node.Secret = rand.Text() + rand.Text()
		}
		j.Node.Listen = reachable(j.Node.Listen)
	}
	j.Node.Name = cmp.Or(j.Node.Name, fmt.Sprintf("launcher-%d", os.Getpid()))
	j.Node.Labels = labelled(labelled(j.Node.Labels, jobLabel, rand.Text()[:10]), meetsLabel, "1")
	return hosts, nil
}

const anyPort = "tcp://:0"

// listensEverywhere reports whether listen is a TCP address on all interfaces that gave bound.
func listensEverywhere(listen string, bound connection.Description) bool {
	d, err := connection.Parse(listen)
	return err == nil && d.Transport == "tcp" && bound.Transport == "tcp" && (d.Port == 0 || d.Port == bound.Port) &&
		address.IsWildcard(d)
}

// reachable adds a port on all interfaces to addresses that are only multicast groups, or none.
func reachable(listen []string) []string {
	for _, a := range listen {
		if d, _ := connection.Parse(a); !address.IsGroup(d) {
			return listen
		}
	}
	return append(slices.Clip(listen), anyPort)
}

func anyRemote(hosts []Host) bool {
	return slices.ContainsFunc(hosts, func(h Host) bool { return !h.local() })
}

func secured(cfg co.Config) bool { return cfg.Secret != "" || cfg.TLS != nil || cfg.Insecure }

func labelled(labels map[string]string, key, value string) map[string]string {
	more := map[string]string{}
	maps.Copy(more, labels)
	more[key] = value
	return more
}
