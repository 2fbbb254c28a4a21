package connection_test

import (
	"encoding/json"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/collage/collage/connection"
)

type desc = connection.Description

var goodAddresses = map[string]desc{
	"tcp://host:4242":                {Transport: "tcp", Host: "host", Port: 4242},
	"TCP://Host.example:1/":          {Transport: "tcp", Host: "Host.example", Port: 1},
	"quic://[::1]:0":                 {Transport: "quic", Host: "::1"},
	"tcp://[fe80::1%25eth0]:1":       {Transport: "tcp", Host: "fe80::1%eth0", Port: 1},
	"[fe80::1%eth0]:1":               {Transport: "tcp", Host: "fe80::1%eth0", Port: 1},
	"unix:///run/wall":               {Transport: "unix", Path: "/run/wall"},
	"unix://a%20b%3F.sock":           {Transport: "unix", Path: "a b?.sock"},
	"unix://@wall":                   {Transport: "unix", Path: "@wall"},
	"pipe://":                        {Transport: "pipe"},
	"host:4242":                      {Transport: "tcp", Host: "host", Port: 4242},
	"host":                           {Transport: "tcp", Host: "host"},
	":4242":                          {Transport: "tcp", Port: 4242},
	"::1":                            {Transport: "tcp", Host: "::1"},
	` "host:4242:TCPIP" `:            {Transport: "tcp", Host: "host", Port: 4242},
	"'host:tcp:4242'\n":              {Transport: "tcp", Host: "host", Port: 4242},
	"[::1]:4242:TcpIp":               {Transport: "tcp", Host: "::1", Port: 4242},
	"239.255.42.43:4243:RSP":         {Transport: "rsp", Host: "239.255.42.43", Port: 4243},
	"name:PIPE":                      {Transport: "pipe", Path: "name"},
	"TCPIP#102400#host#eth0#4242##":  {Transport: "tcp", Host: "host", Port: 4242, Interface: "eth0", Bandwidth: 100 << 20},
	"pipe#0###0#name#":               {Transport: "pipe", Path: "name"},
	":1?Bandwidth=100MB":             {Transport: "tcp", Port: 1, Bandwidth: 100e6},
	":1?bandwidth=2.5gbit/s":         {Transport: "tcp", Port: 1, Bandwidth: 312.5e6},
	":1?bandwidth=10Mbps":            {Transport: "tcp", Port: 1, Bandwidth: 1.25e6},
	"rdma://h:1?ring=4MiB&depth=064": {Transport: "rdma", Host: "h", Port: 1, Options: "depth=64&ring=4194304"},
	"mock://h:1/p?z=1&Any=a+b&z=2":   {Transport: "mock", Host: "h", Port: 1, Path: "/p", Options: "Any=a+b&z=1&z=2"},
	"rsp://239.255.42.43:4243?ttl=2&interface=eth0&bandwidth=1Gbit&MTU=9000": {
		Transport: "rsp", Host: "239.255.42.43", Port: 4243, Interface: "eth0", Bandwidth: 125e6, Options: "mtu=9000&ttl=2",
	},
}

// badAddresses gives what each error must say, apart from repeating the address.
var badAddresses = map[string]string{
	" ":                              "empty",
	"tpc://host:1":                   `unknown transport "tpc"`,
	"host:1:SDP":                     `"SDP" is neither`,
	"host:42x":                       `port "42x"`,
	"host:65536":                     `port "65536"`,
	"tcp://host:-1":                  `port "-1"`,
	"4242":                           "colon before",
	"tcp:/host:1":                    `"/host"`,
	"ho st:1":                        `host "ho st"`,
	"300.1.1.1:1":                    `host "300.1.1.1"`,
	"tcp://::1:4242":                 "brackets",
	"tcp://[::1:4242":                "[IPv6]:port",
	"[host]:1":                       "not an IPv6",
	"tcp://host:1/x":                 "no path",
	"/run/wall":                      "unix:///run/wall",
	"unix://":                        "path is missing",
	"unix://a%zz":                    "bad path",
	"unix://a%00":                    "NUL",
	"name:1:PIPE":                    "no port",
	"host:1?ttl=2":                   `unknown option "ttl"`,
	"host:1?bandwidth=1G":            `bandwidth "1G"`,
	"host:1?bandwidth=-1":            `bandwidth "-1"`,
	"host:1?bandwidth=99999999999TB": `bandwidth "9`,
	"host:1?interface=a&INTERFACE=b": "twice",
	"rsp://10.0.0.1:1":               "not a multicast group",
	"rsp://239.1.1.1:1?ttl=256":      `ttl "256"`,
	"rsp://239.1.1.1:1?mtu=1":        `mtu "1"`,
	"rdma://h:1?ring=big":            `ring "big"`,
	"TCPIP#1#host":                   "six fields",
	"TCPIP#fast#host##1##":           `bandwidth "fast"`,
	"host:1?secret=hunter2":          `unknown option "secret"`,
	"tcp://me:hunter2@host:1":        "password",
	"me:hunter2@host:1":              "password",
	strings.Repeat("x", 5000):        "longer than",
}

func TestParse(t *testing.T) {
	for address, want := range goodAddresses {
		if got, err := connection.Parse(address); got != want || err != nil {
			t.Errorf("Parse(%q) = %#v, %v", address, got, err)
		}
	}
	for address, want := range badAddresses {
		_, err := connection.Parse(address)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("Parse(%q): got %v, want %s", address, err, want)
			continue
		}
		_, example, _ := strings.Cut(err.Error(), "(a good one: ")
		if _, err := connection.Parse(strings.TrimSuffix(example, ")")); err != nil {
			t.Errorf("the example for %q: %v", address, err)
		}
	}
}

func TestStringParsesBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := desc{
			Transport: rapid.SampledFrom([]string{"tcp", "quic", "rsp", "unix", "pipe"}).Draw(t, "transport"),
			Interface: rapid.String().Draw(t, "interface"),
			Bandwidth: rapid.Int64Range(0, 1<<30).Draw(t, "rate") * rapid.SampledFrom([]int64{1, 1024, 125e3, 125e6}).Draw(t, "unit"),
		}
		switch d.Transport {
		case "unix", "pipe":
			d.Path = rapid.StringMatching(`[^\x00]{1,40}`).Draw(t, "path")
		case "rsp":
			d.Host = rapid.StringMatching(`239\.1\.2\.[1-9]|ff02::[1-9](%(25)?eth0)?`).Draw(t, "group")
			d.Options = url.Values{"ttl": {strconv.Itoa(rapid.IntRange(0, 255).Draw(t, "ttl"))}}.Encode()
		default:
			d.Host = rapid.StringMatching(`|[a-z][a-zA-Z0-9-]{0,9}(\.[a-z]{1,5})?|10\.0\.0\.[1-9]|::[1-9]`).Draw(t, "host")
			d.Port = rapid.IntRange(0, 65535).Draw(t, "port")
		}
		if got, err := connection.Parse(d.String()); got != d || err != nil {
			t.Fatalf("%s came back as %#v, %v", d, got, err)
		}
	})
}

func TestDescriptionAsText(t *testing.T) {
	var got []desc
	must(t, json.Unmarshal([]byte(`["host:1:TCPIP", ""]`), &got))
	if text, err := json.Marshal(got); string(text) != `["tcp://host:1",""]` || err != nil {
		t.Errorf("got %s, %v", text, err)
	}
	if err := got[0].UnmarshalText([]byte("host:x")); err == nil || got[0].Port != 1 {
		t.Errorf("bad text gave %v and left %s", err, got[0])
	}
}

func FuzzParse(f *testing.F) {
	for address := range goodAddresses {
		f.Add(address)
	}
	for address := range badAddresses {
		f.Add(address)
	}
	f.Fuzz(func(t *testing.T, address string) {
		d, err := connection.Parse(address)
		if err != nil {
			return
		}
		if again, err := connection.Parse(d.String()); again != d || err != nil {
			t.Fatalf("%q is %#v, and %q is %#v, %v", address, d, d.String(), again, err)
		}
	})
}
