package sitefile

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/collage/collage/co/launch"
)

const good = `address = "head:4242" # the launcher
secret-file = "wall.secret"
multicast = "rsp://239.255.42.43:4243?interface=eth0"
restart = "always"
ports = "4300-4399"

[[process]]
name = "app"
command = ["./wall"]

[[process]]
name = "left"
host = "me@left"
command = ["./wall", "-tile", "0"]
restart = "never"
[process.env]
DISPLAY = ":0"
`

func read(t *testing.T, text string) (*Site, error) {
	if err := os.WriteFile("wall.toml", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read("wall.toml")
}

func TestAFileAsPeopleSaveIt(t *testing.T) {
	t.Chdir(t.TempDir())
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(good)
	for _, text := range []string{good, "\ufeff" + strings.ReplaceAll(good, "\n", "\r\n"), strings.ReplaceAll(good, "\n", "\r"), strings.TrimSpace(good), wide} {
		s, err := read(t, text)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		const group = "rsp://239.255.42.43:4243?interface=eth0"
		want := []launch.Process{
			{Name: "app", Command: []string{"./wall"}, Multicast: group, Restart: launch.Always},
			{Name: "left", Host: "me@left", Command: []string{"./wall", "-tile", "0"}, Env: []string{"DISPLAY=:0"}, Multicast: group, Restart: launch.Never},
		}
		flags := map[string]string{"join": "tcp://head:4242", "ports": "4300-4399", "secret-file": filepath.Join(s.Dir, "wall.secret")}
		if !reflect.DeepEqual(s.Processes, want) || !reflect.DeepEqual(s.Flags, flags) {
			t.Errorf("got %+v", s)
		}
	}
}

func TestAMistakeGivesFileLineAndKey(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, c := range [][3]string{
		{`"head:4242"`, `"head"`, `1: address: want the host and port`},
		{`"head:4242"`, `"localhost:4242"`, `13: host: another host can't reach`},
		{`secret-file = "wall.secret"`, ``, `1: secret-file: an address off this host needs it`},
		{`secret-file`, `secret_file`, `2: secret_file: no such key here; there are address, `},
		{`"rsp://239.255.42.43:4243?interface=eth0"`, `"tcp://x:1"`, `3: multicast: want a multicast group`},
		{`"always"`, `true`, `4: restart: want text in quotes`},
		{`"4300-4399"`, `"4399-4300"`, `5: ports: "4399-4300" is not a range`},
		{`"4300-4399"`, `4300-4399`, `5: ports: `},
		{`"app"`, `“app”`, `8: name: `},
		{`["./wall"]`, `"./wall -serve"`, `9: command: want a list`},
		{`command = ["./wall"]`, ``, `7: command: it is missing`},
		{`"left"`, `"app"`, `12: name: an earlier process is named "app" too`},
		{`"me@left"`, `"-oProxyCommand=x"`, `13: host: `},
		{`host =`, `hots =`, `13: hots: no such key`},
		{`"0"]`, `0]`, `14: command: want a list`},
		{`"never"`, `"sometimes"`, `15: restart: "sometimes" is none of always, never, on-failure`},
		{`restart = "never"`, `name = "again"`, `15: name: `},
		{`":0"`, `0`, `17: env.DISPLAY: want text`},
		{`DISPLAY`, `CO_SECRET`, `17: env.CO_SECRET: keep the secret in a file`},
		{good[strings.Index(good, "[[process]]"):], "[process]\nname = 'a'", `7: process: want [[process]]`},
		{good, "", `1: process: the file needs at least one`},
	} {
		if _, err := read(t, strings.Replace(good, c[0], c[1], 1)); !strings.Contains(fmt.Sprint(err), "wall.toml:"+c[2]) {
			t.Errorf("with %s: got %v, want %s", c[1], err, c[2])
		}
	}
}

func TestTheExampleIsSound(t *testing.T) {
	if s, err := Read("../../../../examples/installation/wall.toml"); err != nil || len(s.Processes) < 3 {
		t.Errorf("%+v, %v", s, err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(good)
	f.Add("process = [{name = 'a', command = ['b'], env.X = 'y'}]\naddress = 'localhost:1'")
	f.Fuzz(func(t *testing.T, text string) {
		t.Chdir(t.TempDir())
		if s, err := read(t, text); err != nil && !strings.Contains(err.Error(), "wall.toml") || err == nil && len(s.Processes) == 0 {
			t.Errorf("%+v, %v", s, err)
		}
	})
}
