// Package doctor checks a node's settings, its host and the network, and says how to mend what is wrong.
package doctor

import (
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/connection"
)

// A Level says how bad a finding is.
type Level string

// A Warning costs speed or may be meant. A Fault keeps something from working.
const (
	OK      Level = "ok"
	Warning Level = "warning"
	Fault   Level = "fault"
)

// A Finding is the outcome of one check.
type Finding struct {
	Level   Level  `json:"level"`
	Check   string `json:"check"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
	Command string `json:"command,omitempty"` // that does the Fix, for a POSIX shell
}

// Config is the settings to check, as the user typed them.
type Config struct {
	Listen, Join []string
	Secret       string
	SecretFile   string
	SecretErr    error // why SecretFile gave no secret
	Insecure     bool
	Expect       []string      // nodes
	Patience     time.Duration // for each answer
	// Start starts a node with the user's settings, on loopback and in the groups given, and joins nobody.
	Start func(ctx context.Context, groups ...string) (*co.Node, error)
	// Found hears of each finding at once.
	Found func(Finding)
}

type doctor struct {
	Config
	listen, join, groups []connection.Description
	members              []*member
}

// Run makes all checks. It joins no multicast group other than those in cfg.Listen.
func Run(ctx context.Context, cfg Config) {
	d := &doctor{Config: cfg}
	d.Found = func(f Finding) {
		if ctx.Err() == nil { // an interrupted check proves nothing
			cfg.Found(f)
		}
	}
	d.parse()
	if d.checkSecret() {
		for _, address := range d.listen {
			d.checkBind(ctx, address)
		}
		d.checkCluster(ctx)
		for _, group := range d.groups {
			d.checkGroup(ctx, group)
		}
	} else if len(d.listen)+len(d.join)+len(d.groups) > 0 {
		d.warn("address", "nothing was bound or dialled, for want of a usable secret", "Mend the secret, and run this again.", "")
	}
	d.checkBuffers()
	d.checkRDMA()
}

func (d *doctor) ok(check, format string, args ...any) {
	d.Found(Finding{Level: OK, Check: check, Message: fmt.Sprintf(format, args...)})
}

func (d *doctor) warn(check, message, fix, command string) {
	d.Found(Finding{Warning, check, message, fix, command})
}

func (d *doctor) fault(check, message, fix, command string) {
	d.Found(Finding{Fault, check, message, fix, command})
}

func (d *doctor) security() connection.Config {
	return connection.Config{Secret: d.Secret, Insecure: d.Insecure, Logger: slog.New(slog.DiscardHandler)}
}

// uses reports whether the user has named a transport.
func (d *doctor) uses(transport string) bool {
	return slices.ContainsFunc(slices.Concat(d.listen, d.join, d.groups), func(a connection.Description) bool {
		return a.Transport == transport
	})
}

// eventually polls done until it is true, and reports whether that came in time.
func eventually(ctx context.Context, limit time.Duration, done func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for !done() {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(10 * time.Millisecond):
		}
	}
	return true
}

var plainWord = regexp.MustCompile(`^[\w./:@+,-]+$`)

// quote makes text one word of a shell command.
func quote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
