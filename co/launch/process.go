package launch

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// maxLogins stays below the 10 pending logins past which a default sshd drops connections.
const maxLogins = 8

func loginsFor(hosts []Host) map[string]chan struct{} {
	logins := map[string]chan struct{}{}
	for _, h := range hosts {
		logins[h.Name] = make(chan struct{}, maxLogins)
	}
	return logins
}

// An ExitError is the failure that ended a job.
type ExitError struct {
	Rank int    // or the index of a Process
	Name string // of a Process
	Host string
	// Code is as a shell gives it: 127 for a program that is missing, 128+n after signal n,
	// and 255 when ssh fails.
	Code int
	// LastLine is the last that the process, or ssh, wrote to standard error.
	LastLine string

	unreached bool
}

func (e *ExitError) Error() string {
	who := cmp.Or(e.Name, fmt.Sprint("rank ", e.Rank))
	text := fmt.Sprintf("%s on %s ended with exit code %d", who, e.Host, e.Code)
	if e.unreached {
		text = fmt.Sprintf("%s could not be started on %s (exit code %d)", who, e.Host, e.Code)
	} else if e.Code > 128 && e.Code < 128+32 {
		text += fmt.Sprintf(" (signal %d, %v)", e.Code-128, syscall.Signal(e.Code-128))
	}
	if e.LastLine != "" {
		text += ": " + e.LastLine
	}
	return text
}

// A process is one rank or named Process: a shell here or behind ssh, which runs the script.
type process struct {
	job    *Job
	rank   int
	host   Host
	prefix string
	script script
	logins chan struct{} // shared by the host's processes
	out    *printer
	secret func() string // the present one, for a supervised script

	started  atomic.Bool
	lastLine string // read once run has returned
}

func (p *process) command() *exec.Cmd {
	if p.host.local() {
		return exec.Command("/bin/sh")
	}
	// Of two values for an option ssh takes the first, which is the user's.
	args := slices.Concat(p.job.SSH[1:], []string{"-T", "-o", "BatchMode=yes", "-o", "ServerAliveInterval=5"})
	if p.script.supervised { // a new try finds a host that is back sooner than TCP's own would
		args = append(args, "-o", "ConnectTimeout=5")
	}
	return exec.Command(p.job.SSH[0], append(args, "--", p.host.Name, "exec /bin/sh")...)
}

// run runs the process until it or ctx ends. It calls started when the script runs, and ended
// with the outcome, which a blocked terminal can't delay. It returns when the output is through.
func (p *process) run(ctx context.Context, started func(), ended func(error)) {
	select {
	case p.logins <- struct{}{}:
	case <-ctx.Done():
		return
	}
	loggedIn := sync.OnceFunc(func() { <-p.logins })
	defer loggedIn()

	cmd := p.command()
	cmd.SysProcAttr = ownSession()
	stdin, stdout, stderr, err := startPiped(cmd)
	if err != nil {
		ended(fmt.Errorf("start rank %d on %s: %w", p.rank, p.host.Name, err))
		return
	}
	var tasks sync.WaitGroup
	defer tasks.Wait()
	exited := make(chan struct{})
	tasks.Go(func() { p.instruct(stdin, exited) })
	tasks.Go(func() {
		defer stdout.pipe.Close()
		eachLine(stdout, func(line string) {
			// The mark can follow a login script's unfinished line.
			if before, ok := strings.CutSuffix(line, startMark); ok && !p.started.Swap(true) {
				loggedIn()
				started()
				if line = before; line == "" {
					return
				}
			}
			p.out.print(p.job.Stdout, p.prefix, line)
		})
	})
	tasks.Go(func() {
		defer stderr.pipe.Close()
		eachLine(stderr, func(line string) {
			if strings.TrimSpace(line) != "" {
				p.lastLine = line
			}
			p.out.print(p.job.Stderr, p.prefix, line)
		})
	})
	tasks.Go(func() {
		select {
		case <-exited:
			return
		case <-ctx.Done():
		}
		_ = stdin.Close() // the script's cue
		patience := p.job.Grace + 2*time.Second
		if !p.started.Load() {
			patience = time.Second // ssh is probably still dialling
		}
		select {
		case <-exited:
		case <-time.After(patience):
			_ = cmd.Process.Kill()
		}
	})

	err = cmd.Wait() // closes stdin, upon which the watcher ends what the program left
	close(exited)
	stdout.end()
	stderr.end()
	if err != nil && cmd.ProcessState != nil {
		code := cmd.ProcessState.ExitCode()
		if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
			code = 128 + int(status.Signal())
		}
		err = &ExitError{Rank: p.rank, Host: p.host.Name, Code: code}
	}
	ended(err)
}

// instruct writes the script, and to a supervised one its heartbeats. A failure shows in the exit code.
func (p *process) instruct(stdin io.Writer, exited <-chan struct{}) {
	_, err := io.WriteString(stdin, p.script.String())
	for tick := time.Tick(time.Second); err == nil && p.script.supervised; {
		select {
		case <-exited:
			return
		case <-tick:
		}
		if p.started.Load() { // before that, sh would take it for a part of the script
			_, err = io.WriteString(stdin, heartbeat(p.secret()))
		}
	}
}

// startPiped makes its own output pipes, as Wait would close cmd's with lines still in them.
func startPiped(cmd *exec.Cmd) (stdin io.WriteCloser, stdout, stderr *stream, err error) {
	var streams []*stream
	defer func() {
		for _, s := range streams {
			if err != nil {
				_ = s.pipe.Close()
			}
		}
	}()
	for _, field := range []*io.Writer{&cmd.Stdout, &cmd.Stderr} {
		r, w, err := os.Pipe()
		if err != nil {
			return nil, nil, nil, err
		}
		defer w.Close()
		*field, streams = w, append(streams, &stream{pipe: r})
	}
	if stdin, err = cmd.StdinPipe(); err == nil {
		err = cmd.Start()
	}
	return stdin, streams[0], streams[1], err
}
