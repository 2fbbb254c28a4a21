package launch

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestReadHosts(t *testing.T) {
	for text, want := range map[string]string{
		"\ufeff# wall\r\na slots=2 # left\r\n\r\n\tme@b:4\r\nc":   "[{a 2} {me@b 4} {c 1}]",
		"a slots = 2 max_slots=8\nb max-slots=3\nc cpu=2\n":       "[{a 2} {b 3} {c 2}]",
		"fd00::1\n[fd00::2]:3\nme@[fd00::3]\nme@corp@192.0.2.1:2": "[{fd00::1 1} {fd00::2 3} {me@fd00::3 1} {me@corp@192.0.2.1 2}]",
		"left # upper\rright # lower\r":                           "[{left 1} {right 1}]",
		"a:2 ifhn=a-ib binding=user:0,1 user=me\nb username=you":  "[{me@a 2} {you@b 1}]",
		"a user=-l":                        "is not a host",
		"a\n-oProxyCommand=x":              `hosts:2: "-oProxyCommand=x" is not a host`,
		"-l@a":                             "hosts:1: \"-l@a\" is not a host",
		"me@-a":                            "is not a host",
		"a;b":                              "is not a host",
		"fe80::1%$(x)":                     "is not a host",
		"#\n\na slots=0":                   `hosts:3: "0" is not a number of slots`,
		"a:four":                           `"four" is not a number of slots`,
		"a b":                              `"b" is not a setting`,
		"# nothing\n":                      "names no host",
		"\xff\xfea\x00":                    "UTF-16",
		"a\n" + strings.Repeat("b", 1<<17): "hosts:2:",
	} {
		path := filepath.Join(t.TempDir(), "hosts")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(ReadHosts(path)); !strings.Contains(got, want) {
			t.Errorf("%.60q: got %s, want %s", text, got, want)
		}
	}
}

func TestRanksFillSlotsAndWrap(t *testing.T) {
	hosts, _ := ParseHosts("a:2, b,")
	for n, want := range map[int]string{0: "aab", 1: "a", 5: "aabaa", -1: "", maxRanks + 1: ""} {
		ranks, err := assign(hosts, n)
		got := ""
		for _, h := range ranks {
			got += h.Name
		}
		if got != want || (err != nil) != (want == "") {
			t.Errorf("%d ranks: got %q, %v; want %q", n, got, err, want)
		}
	}
}

func TestFirstHosts(t *testing.T) {
	for list, want := range map[string]string{
		"one":               "[one]",
		"n[08-11]":          "[n08 n09 n10]",
		"n[9,12],gpu7,x":    "[n9 n12 gpu7]",
		"r[1-2]n[01-02].ib": "[r1n01.ib r1n02.ib r2n01.ib]",
		"n[0-999999999]":    "[n0 n1 n2]",
		"vm,n[3:9-10]":      "[vm n009 n010]",
		"vm,[3:198].18.0.2": "[vm 198.18.0.2]",
		"n[1-":              "[]",
		"n[3-1]":            "[]",
		"n[1,,2]":           "[]",
		"":                  "[]",
	} {
		if hosts, err := firstHosts(list, 3); fmt.Sprint(hosts) != want || (err != nil) != (want == "[]") {
			t.Errorf("%q: got %v, %v; want %s", list, hosts, err, want)
		}
	}
}

func FuzzHosts(f *testing.F) {
	for _, seed := range []string{"me@a:4,b slots=2", "[::1]:2", "r[1-2]n[2:3,5]", "=", "@-"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		hosts, _ := ParseHosts(text)
		for _, h := range hosts {
			if h.Name[0] == '-' || strings.Contains(h.Name, "@-") || strings.ContainsAny(h.Name, " \n$`'\";|&") || h.Slots < 1 {
				t.Errorf("accepted %+v", h)
			}
		}
		if names, err := firstHosts(text, 2); err == nil && (len(names) < 1 || len(names) > 2) {
			t.Errorf("expanded to %q", names)
		}
	})
}
