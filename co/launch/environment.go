package launch

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/collage/collage/connection"
)

// passedOn lists the variables, besides CO_MAX_*, that remote processes get from this one.
var passedOn = []string{"CO_PEER_TIMEOUT", "CO_SPIN", "CO_NO_SHARED_MEMORY"}

// scriptOn tells a process how to reach the launcher at address.
func (j *Job) scriptOn(host Host, command []string, address string) (script, error) {
	s := script{args: command, grace: j.Grace, dir: j.Dir}
	local := host.local()
	if !local {
		if s.dir == "" {
			s.dir, _ = os.Getwd()
		}
		s.env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
			name, _, _ := strings.Cut(entry, "=")
			return !strings.HasPrefix(name, "CO_MAX_") && !slices.Contains(passedOn, name) || !envEntry.MatchString(entry)
		})
	}
	d, err := connection.Parse(address)
	if err != nil {
		return s, err
	}
	switch everywhere := len(j.Node.Advertise) == 0 && slices.ContainsFunc(j.Node.Listen, func(a string) bool { return listensEverywhere(a, d) }); {
	case everywhere && !local:
		s.joinPort = d.Port
	case everywhere:
		// By default it would listen where it joins: on loopback, out of the others' reach.
		s.env = append(s.env, fmt.Sprintf("CO_JOIN=tcp://127.0.0.1:%d", d.Port), "CO_LISTEN="+anyPort)
	default:
		s.env = append(s.env, "CO_JOIN="+address)
	}
	if j.Node.Secret == "" && j.Node.Insecure {
		s.env = append(s.env, "CO_INSECURE=true")
	}
	if ports := j.Node.Ports; ports.First > 0 {
		s.env = append(s.env, fmt.Sprintf("CO_PORTS=%d-%d", ports.First, ports.Last))
	}
	return s, nil
}

func (j *Job) scriptForProcess(p Process, address, secret string) (script, error) {
	s, err := j.scriptOn(p.host(), p.Command, address)
	for name, d := range map[string]time.Duration{"CO_PEER_TIMEOUT": j.Node.PeerTimeout, "CO_SECRET_OVERLAP": j.Node.SecretOverlap} {
		if d != 0 {
			s.env = append(s.env, name+"="+d.String())
		}
	}
	s.env = slices.Concat(s.env, j.Env, p.Env, []string{"CO_NAME=" + p.Name})
	s.supervised, s.remote, s.multicast, s.secret = true, !p.host().local(), p.Multicast, secret
	return s, err
}

// scriptFor also tells a rank where it stands.
func (j *Job) scriptFor(rank int, hosts []Host, address string) (script, error) {
	s, err := j.scriptOn(hosts[rank], j.Command, address)
	if j.Node.Secret != "" {
		s.env = append(s.env, "CO_SECRET="+j.Node.Secret)
	}
	labels := os.Getenv("CO_LABELS")
	for _, entry := range j.Env {
		if value, ok := strings.CutPrefix(entry, "CO_LABELS="); ok {
			labels = value
		}
	}
	id := j.Node.Labels[jobLabel]
	labels = strings.TrimPrefix(fmt.Sprintf("%s,%s=%s,%s=%d", labels, jobLabel, id, RankLabel, rank), ",")
	s.env = slices.Concat(s.env, j.Env, []string{
		"CO_RANK=" + strconv.Itoa(rank), "CO_SIZE=" + strconv.Itoa(len(hosts)), "CO_JOB=" + id, "CO_LABELS=" + labels,
	})
	return s, err
}
