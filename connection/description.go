package connection

import (
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/collage/collage/internal/transport/traits"
)

// Description is a parsed address. It is comparable.
type Description struct {
	Transport string // tcp, unix, shm, pipe (in-process), quic, rsp, rdma
	Host      string
	Port      int
	Path      string // of a unix socket, or a pipe's name
	Interface string
	Bandwidth int64  // bytes a second; 0 is unknown
	Options   string // the transport's own, as a sorted URL query: "mtu=9000&ttl=2"
}

// String returns the address as a URL that Parse turns back into d.
// That of the zero Description is empty.
func (d Description) String() string {
	if d == (Description{}) {
		return ""
	}
	s := d.Transport + "://"
	if !traits.Of(d.Transport).ByPath && (d.Host != "" || d.Port != 0 || d.Path == "") {
		s += net.JoinHostPort(strings.Replace(d.Host, "%", "%25", 1), strconv.Itoa(d.Port))
	}
	s += escapePath(d.Path)

	query, _ := url.ParseQuery(d.Options) // keeps all that is well formed
	if d.Interface != "" {
		query.Set("interface", d.Interface)
	}
	if d.Bandwidth != 0 {
		query.Set("bandwidth", formatBandwidth(d.Bandwidth))
	}
	if len(query) > 0 {
		s += "?" + query.Encode()
	}
	return s
}

func escapePath(path string) string {
	parts := strings.Split(path, "/")
	for i, part := range parts {
		parts[i] = url.PathEscape(part)
	}
	return strings.Join(parts, "/")
}

// MarshalText returns the same as String.
func (d Description) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText takes what Parse takes, and empty text for the zero Description.
func (d *Description) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		*d = Description{}
		return nil
	}
	parsed, err := Parse(string(text))
	if err == nil {
		*d = parsed
	}
	return err
}

func (d Description) hostPort() string { return net.JoinHostPort(d.Host, strconv.Itoa(d.Port)) }
