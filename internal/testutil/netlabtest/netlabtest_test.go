package netlabtest

import (
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestNetlabHosts(t *testing.T) {
	if !Inside(t, "--hosts", "2", "--mtu", "1280") {
		return
	}
	var listener net.Listener
	var conn net.Conn
	var err error
	if On(t, 2, func() { listener, err = net.Listen("tcp", IP(2)+":0") }); err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if On(t, 1, func() { conn, err = net.Dial("tcp", listener.Addr().String()) }); err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if from := conn.LocalAddr().(*net.TCPAddr).IP.String(); from != IP(1) {
		t.Errorf("host 1 dials from %s", from)
	}
	if _, err := net.InterfaceByName("br0"); err != nil {
		t.Errorf("not back beside the bridge: %v", err)
	}
	out, err := Command(2, "ip", "addr", "show", "eth0").Output()
	if err != nil || !strings.Contains(string(out), IP(2)) || !strings.Contains(string(out), "mtu 1280") {
		t.Errorf("host 2: %v\n%s", err, out)
	}
}

func TestNetlabPassesTheOutcomeOn(t *testing.T) {
	const outcome = "CO_TEST_OUTCOME"
	if want := os.Getenv(outcome); want != "" {
		if Inside(t, "--hosts", "1") {
			map[string]func(...any){"PASS": t.Log, "FAIL": t.Error, "SKIP": t.Skip}[want]("said inside")
		}
		return
	}
	if reason := unavailable(); reason != "" {
		t.Skip(reason)
	}
	for _, want := range []string{"PASS", "FAIL", "SKIP"} {
		cmd := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), outcome+"="+want)
		out, _ := cmd.Output()
		if !strings.Contains(string(out), "\n--- "+want) || !strings.Contains(string(out), "said inside") {
			t.Errorf("want %s, got:\n%s", want, out)
		}
	}
}
