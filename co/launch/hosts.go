package launch

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"regexp"
	"strconv"
	"strings"
)

// maxRanks bounds the processes of one Run, so that a typing slip is not a fork bomb.
const maxRanks = 4096

// A Host is a place for processes.
type Host struct {
	// Name is what ssh is given: host, user@host, or an alias from ssh's configuration.
	// "localhost" and this host's own name need no ssh.
	Name string
	// Slots is how many consecutive ranks it takes. The default is 1.
	Slots int
}

var (
	hostName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`)
	userName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.@-]*$`)
	lineEnd  = regexp.MustCompile(`\r\n|[\r\n\x{85}\x{2028}\x{2029}]`)
	equals   = regexp.MustCompile(`\s*=\s*`)
)

// check lets nothing through that ssh could take for an option, or give to a ProxyCommand's shell.
func (h Host) check() error {
	name, ok := h.Name, true
	if at := strings.LastIndex(name, "@"); at >= 0 {
		name, ok = name[at+1:], userName.MatchString(name[:at])
	}
	if ip, err := netip.ParseAddr(name); err != nil {
		ok = ok && hostName.MatchString(name)
	} else if ip.Zone() != "" {
		ok = ok && hostName.MatchString(ip.Zone())
	}
	if !ok {
		return fmt.Errorf("%q is not a host such as node1, me@node1 or 192.0.2.7", h.Name)
	}
	if h.Slots < 0 || h.Slots > maxRanks {
		return fmt.Errorf("%s has %d slots, and may have 1 to %d", h.Name, h.Slots, maxRanks)
	}
	return nil
}

func (h Host) local() bool {
	own, _ := os.Hostname()
	return strings.EqualFold(h.Name, "localhost") || strings.EqualFold(h.Name, own)
}

// ParseHosts reads a list such as "node1,me@node2:4", where 4 is the number of slots.
func ParseHosts(list string) ([]Host, error) {
	var hosts []Host
	for item := range strings.SplitSeq(list, ",") {
		if strings.TrimSpace(item) == "" {
			continue
		}
		h, err := parseHost(item)
		if err != nil {
			return nil, err
		}
		hosts = append(hosts, h)
	}
	if hosts == nil {
		return nil, errors.New("the list names no host")
	}
	return hosts, nil
}

// ReadHosts reads a host file of Open MPI or MPICH: a host on each line, with "slots=4" or ":4"
// after it, and comments from "#".
func ReadHosts(path string) ([]Host, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	const most = 4 << 20
	file, err := io.ReadAll(io.LimitReader(f, most))
	text := strings.TrimPrefix(string(file), "\ufeff")
	switch {
	case err != nil:
		return nil, err
	case len(file) == most:
		return nil, fmt.Errorf("%s is too large to be a host file", path)
	case strings.HasPrefix(text, "\xff\xfe"), strings.HasPrefix(text, "\xfe\xff"):
		return nil, fmt.Errorf("%s is in UTF-16; save it as UTF-8", path)
	}
	var hosts []Host
	for i, line := range lineEnd.Split(text, -1) {
		// Files that were joined have a mark at the start of each.
		if line, _, _ = strings.Cut(strings.TrimPrefix(line, "\ufeff"), "#"); strings.TrimSpace(line) == "" {
			continue
		}
		if len(line) > 4096 {
			return nil, fmt.Errorf("%s:%d: the line is too long", path, i+1)
		}
		h, err := parseHost(line)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
		hosts = append(hosts, h)
	}
	if hosts == nil {
		return nil, fmt.Errorf("%s names no host", path)
	}
	return hosts, nil
}

// parseHost reads an entry that is not blank.
func parseHost(entry string) (h Host, err error) {
	fields := strings.Fields(equals.ReplaceAllString(entry, "="))
	at := strings.LastIndex(fields[0], "@") + 1
	user, name := fields[0][:at], fields[0][at:]
	// The colons of a bare IPv6 address are not followed by slots.
	if before, slots, ok := strings.Cut(name, "]:"); ok {
		name = before + "]"
		h.Slots, err = parseSlots(slots)
	} else if before, slots, ok := strings.Cut(name, ":"); ok && !strings.Contains(slots, ":") {
		name = before
		h.Slots, err = parseSlots(slots)
	}
	if strings.HasPrefix(name, "[") && strings.HasSuffix(name, "]") {
		name = name[1 : len(name)-1]
	}
	h.Name = user + name
	most := 1
	for _, field := range fields[1:] {
		if err != nil {
			break
		}
		switch key, value, _ := strings.Cut(field, "="); strings.ToLower(key) {
		case "slots", "cpu", "count":
			h.Slots, err = parseSlots(value)
		case "max_slots", "max-slots":
			most, err = parseSlots(value)
		case "user", "username":
			h.Name = value + "@" + name
		case "ifhn", "binding": // MPICH's choice of a network and of processors, which are the program's own affair here
		default:
			err = fmt.Errorf("%q is not a setting such as slots=4", field)
		}
	}
	if err != nil {
		return Host{}, err
	}
	if h.Slots == 0 {
		h.Slots = most
	}
	return h, h.check()
}

func parseSlots(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > maxRanks {
		return 0, fmt.Errorf("%q is not a number of slots from 1 to %d", text, maxRanks)
	}
	return n, nil
}

// assign gives each of n ranks a host: it fills the slots in order, and then starts again.
// With n of 0 there is a rank for each slot.
func assign(hosts []Host, n int) ([]Host, error) {
	if len(hosts) == 0 {
		hosts = []Host{{Name: "localhost"}}
	}
	var slots []Host
	for _, h := range hosts {
		if err := h.check(); err != nil {
			return nil, err
		}
		for i := 0; i < max(h.Slots, 1) && len(slots) <= maxRanks; i++ {
			slots = append(slots, h)
		}
	}
	if n == 0 {
		n = len(slots)
	}
	if n < 0 || n > maxRanks {
		return nil, fmt.Errorf("a job has 1 to %d processes", maxRanks)
	}
	ranks := make([]Host, n)
	for i := range ranks {
		ranks[i] = slots[i%len(slots)]
	}
	return ranks, nil
}
