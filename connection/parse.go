package connection

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/collage/collage/internal/transport/traits"
)

const maxAddress = 4096

var (
	hostName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*\.?$`)
	numeric  = regexp.MustCompile(`^[\d.]+$`)
	zoneName = regexp.MustCompile(`^[\w.-]*$`)
	userInfo = regexp.MustCompile(`^([^/]*://)?[^/]+@`)
)

// Parse reads an address. The usual form is a URL, such as tcp://host:4242,
// unix:///run/wall or rsp://239.255.42.43:4243?interface=eth0&bandwidth=1Gbit.
// It also takes host:4242, host and :4242, which mean TCP, and Collage's forms
// host:4242:TCPIP, name:PIPE and TCPIP#102400#host#eth0#4242##. Transports, options and
// units may be in any letter case, and spaces or quotes around the address are ignored.
// A missing port is 0.
func Parse(address string) (Description, error) {
	s := strings.Trim(address, " \t\r\n\"'")
	var d Description
	var err error
	switch {
	case s == "":
		err = errors.New("it is empty")
	case len(s) > maxAddress:
		s, err = s[:32]+"...", fmt.Errorf("it is longer than %d bytes", maxAddress)
	case strings.Contains(s, "://"):
		err = d.parseURL(s)
	case strings.Contains(s, "#"):
		err = d.parseRecord(s)
	default:
		err = d.parseShort(s)
	}
	if err == nil {
		err = d.validate()
	}
	if err == nil {
		return d, nil
	}
	example := traits.Of(d.Transport).Example
	if example == "" {
		example = traits.Of("tcp").Example
	}
	// Someone may have put a secret in the query or before an @, so neither is repeated.
	s, _, _ = strings.Cut(s, "?")
	return Description{}, fmt.Errorf("bad address %q: %w (a good one: %s)", userInfo.ReplaceAllString(s, "$1"), err, example)
}

func (d *Description) parseURL(s string) error {
	s, query, _ := strings.Cut(s, "?")
	scheme, rest, ok := strings.Cut(s, "://")
	if !ok {
		return errors.New("it does not begin with a transport and ://")
	}
	if err := d.setTransport(scheme); err != nil {
		return err
	}
	builtIn := traits.IsBuiltIn(d.Transport)
	path := rest
	if !traits.Of(d.Transport).ByPath {
		authority, _, _ := strings.Cut(rest, "/")
		if err := d.setHostPort(authority); err != nil {
			return err
		}
		if path = rest[len(authority):]; builtIn && path == "/" {
			path = ""
		} else if builtIn && path != "" {
			return fmt.Errorf("%s takes no path, but has %q", d.Transport, path)
		}
	}
	var err error
	if d.Path, err = url.PathUnescape(path); err != nil {
		return fmt.Errorf("bad path: %w", err)
	}
	return d.setOptions(query)
}

// parseShort reads host, host:port and Collage's host:port:TYPE and host:TYPE:port.
func (d *Description) parseShort(s string) error {
	s, query, _ := strings.Cut(s, "?")
	d.Transport = "tcp"
	if strings.HasPrefix(s, "/") {
		d.Transport = "unix"
		return errors.New("a socket's path needs unix:// before it")
	}
	if _, err := netip.ParseAddr(s); err == nil { // a bare IPv6 address is full of colons
		d.Host = s
		return d.setOptions(query)
	}
	if strings.Contains(s, "@") {
		return errUserInfo
	}
	end := strings.LastIndexByte(s, ']') + 1
	fields := strings.Split(s[end:], ":")
	host, port, typed := s[:end]+fields[0], "", false
	for _, field := range fields[1:] {
		_, isTransport := transportName(field)
		switch {
		case isTransport && !typed:
			d.Transport, _ = transportName(field)
			typed = true
		case len(fields) > 3 || field == "" && len(fields) > 2:
			return errors.New("it has too many colons; an IPv6 address goes in brackets, as in [::1]:4242")
		case port == "" && (numeric.MatchString(field) || len(fields) == 2 || typed):
			port = ":" + field
		default:
			return fmt.Errorf("%q is neither the port nor a transport (%s)", field, transportNames())
		}
	}
	if !traits.Of(d.Transport).ByPath {
		if err := d.setHostPort(host + port); err != nil {
			return err
		}
	} else if d.Path = host; port != "" {
		return fmt.Errorf("%s takes no port, but has %q", d.Transport, port[1:])
	}
	return d.setOptions(query)
}

// parseRecord reads the form in which Collage serializes a description.
func (d *Description) parseRecord(s string) error {
	f := strings.Split(s, "#")
	if len(f) == 7 && f[6] == "" {
		f = f[:6]
	}
	if len(f) != 6 {
		return errors.New("with # it needs the six fields of TYPE#bandwidth#host#interface#port#filename#")
	}
	if err := d.setTransport(f[0]); err != nil {
		return err
	}
	if f[1] != "" {
		kib, err := strconv.ParseInt(f[1], 10, 64)
		if err != nil || kib < 0 || kib > math.MaxInt64>>10 {
			return fmt.Errorf("bandwidth %q is not a number of KiB/s", f[1])
		}
		d.Bandwidth = kib << 10
	}
	d.Interface = f[3]
	if traits.Of(d.Transport).ByPath {
		if d.Path = f[5]; d.Path == "" {
			d.Path = f[2]
		}
		return nil
	}
	d.Host = f[2]
	return d.setPort(f[4])
}

// transportName resolves letter case and Collage's names.
func transportName(s string) (string, bool) {
	s = strings.ToLower(s)
	for name, t := range traits.All() {
		if s == name || slices.Contains(t.Aliases, s) {
			return name, true
		}
	}
	return s, registered(s) != nil
}

func (d *Description) setTransport(s string) error {
	name, ok := transportName(s)
	if !ok {
		return fmt.Errorf("unknown transport %q, want one of %s", s, transportNames())
	}
	d.Transport = name
	return nil
}

var errUserInfo = errors.New("it has a user or password before the host; a secret goes in the configuration")

func (d *Description) setHostPort(s string) error {
	if strings.Contains(s, "@") {
		return errUserInfo
	}
	inner, bracketed := strings.CutPrefix(s, "[")
	if !bracketed {
		host, port, _ := strings.Cut(s, ":")
		if strings.Contains(port, ":") {
			return errors.New("it has too many colons; an IPv6 address goes in brackets, as in [::1]:4242")
		}
		d.Host = host
		return d.setPort(port)
	}
	host, rest, closed := strings.Cut(inner, "]")
	port, colon := strings.CutPrefix(rest, ":")
	if !closed || rest != "" && !colon {
		return fmt.Errorf("%q is not of the form [IPv6]:port", s)
	}
	if ip, zone, _ := strings.Cut(host, "%25"); zone != "" { // a URL escapes the %
		host = ip + "%" + zone
	}
	if ip, err := netip.ParseAddr(host); err != nil || !ip.Is6() {
		return fmt.Errorf("host %q is not an IPv6 address", host)
	}
	d.Host = host
	return d.setPort(port)
}

func (d *Description) setPort(s string) error {
	if s == "" {
		return nil
	}
	port, err := strconv.ParseUint(s, 10, 16)
	if err != nil {
		return fmt.Errorf("port %q is not a number from 0 to 65535", s)
	}
	d.Port = int(port)
	return nil
}

func (d *Description) validate() error {
	ip, err := netip.ParseAddr(d.Host)
	switch {
	case traits.Of(d.Transport).NeedsPath && d.Path == "":
		return errors.New("the socket's path is missing")
	case strings.ContainsRune(d.Path, 0):
		return errors.New("the path has a NUL byte")
	case len(d.String()) > maxAddress:
		return fmt.Errorf("as a URL it is longer than %d bytes", maxAddress)
	case d.Host == "":
	case err == nil && !zoneName.MatchString(ip.Zone()):
		return fmt.Errorf("zone %q is not an interface's name", ip.Zone())
	case err == nil && traits.Of(d.Transport).Group && !ip.IsMulticast():
		return fmt.Errorf("host %q is not a multicast group", d.Host)
	case err == nil:
	case strings.Trim(d.Host, "0123456789") == "":
		return fmt.Errorf("host %q is a number; a port needs a colon before it", d.Host)
	case numeric.MatchString(d.Host) || !hostName.MatchString(d.Host):
		return fmt.Errorf("host %q is neither a name nor an IP address", d.Host)
	}
	return nil
}
