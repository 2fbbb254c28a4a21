package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/collage/collage/bench/internal/harness"
)

// Which slice size suits udpcast depends on the network, so both run.
var fileSenderNames = []string{"uftp", "udpcast", "udpcast 1024"}

// A fileSender copies a file into each directory, from host 1 to hosts 2 and up.
// It returns the time that this took, without its handshake.
type fileSender func(t *harness.Trial, file string, dirs []string) (time.Duration, error)

func (tr transfer) fileSenders() []harness.Side {
	needs := []string{"udp-sender", "udp-receiver"}
	return []harness.Side{
		{Name: fileSenderNames[0], Needs: []string{"uftp", "uftpd"}, Run: tr.asFile(uftp)},
		{Name: fileSenderNames[1], Needs: needs, Run: tr.asFile(udpcast())},
		{Name: fileSenderNames[2], Needs: needs, Run: tr.asFile(udpcast("--slice-size", "1024"))},
	}
}

func (tr transfer) asFile(send fileSender) func(*harness.Trial) (harness.Values, error) {
	return func(t *harness.Trial) (harness.Values, error) {
		// No disk is to slow them down. The mount is private to the lab.
		if err := t.Start("mount", "-t", "tmpfs", "bench", t.Dir).Wait(); err != nil {
			return nil, err
		}
		defer func() { _ = exec.Command("umount", "--lazy", t.Dir).Run() }()
		size, file := tr.size(t), filepath.Join(t.Dir, "payload")
		f, err := os.Create(file)
		if err != nil {
			return nil, err
		}
		if err := errors.Join(writePattern(f, size), f.Close()); err != nil {
			return nil, err
		}
		dirs := make([]string, readers)
		for i := range dirs {
			if dirs[i], err = os.MkdirTemp(t.Dir, "reader"); err != nil {
				return nil, err
			}
		}
		took, err := send(t, file, dirs)
		if err != nil {
			return nil, err
		}
		for _, dir := range dirs {
			f, err := os.Open(filepath.Join(dir, filepath.Base(file)))
			if err != nil {
				return nil, err
			}
			if err := errors.Join(readPattern(f, size), f.Close()); err != nil {
				return nil, err
			}
		}
		return harness.Values{"rate": megabytesPerSecond(size, int64(took))}, nil
	}
}

// startLogged runs a program whose log, on standard error, is to be read with Await.
func startLogged(t *harness.Trial, host int, command string, args ...string) *harness.Child {
	return t.StartOn(host, slices.Concat([]string{"sh", "-c", `exec "$@" 2>&1`, "sh"}, strings.Fields(command), args)...)
}

func uftp(t *harness.Trial, file string, dirs []string) (time.Duration, error) {
	var ids []string
	for i, dir := range dirs {
		daemon := startLogged(t, i+2, "uftpd -d -q -I eth0 -B 4194304 -c 131072 -D", dir)
		defer daemon.Kill()
		if _, err := daemon.Await("Loaded"); err != nil {
			return 0, err
		}
		go func() { _ = daemon.Wait() }()                   // a full pipe would hold it up
		ids = append(ids, fmt.Sprintf("0xC61200%02X", i+2)) // its IP address
	}
	log, err := startLogged(t, 1, "uftp -I eth0 -Y none -B 4194304 -R -1 -b 1440 -r 0.01:0.001:0.1 -H",
		strings.Join(ids, ","), file).Output()
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(log), "Total elapsed time: ")
	seconds, _, _ := strings.Cut(rest, " ")
	return time.ParseDuration(seconds + "s")
}

// udpcast starts over when it stalls, as it does not survive every loss in its handshake.
func udpcast(options ...string) fileSender {
	return func(t *harness.Trial, file string, dirs []string) (took time.Duration, err error) {
		for range 8 {
			if took, err = tryUDPCast(t, file, dirs, options); err == nil || t.Context().Err() != nil {
				break
			}
			fmt.Fprintln(os.Stderr, "udpcast stalled:", err) // for -v
		}
		return took, err
	}
}

func tryUDPCast(t *harness.Trial, file string, dirs, options []string) (time.Duration, error) {
	const common = " --interface eth0 --nokbd --no-progress --mcast-rdv-address 239.1.1.1"
	var receivers []*harness.Child
	for i, dir := range dirs {
		receivers = append(receivers, startLogged(t, i+2, "udp-receiver"+common+" --nosync --rcvbuf 4194304 --file",
			filepath.Join(dir, filepath.Base(file))))
	}
	sender := startLogged(t, 1, "udp-sender"+common+" --rexmit-hello-interval 100 --full-duplex",
		slices.Concat(options, []string{"--min-receivers", strconv.Itoa(len(dirs)), "--file", file})...)
	kill := func() {
		sender.Kill()
		for _, r := range receivers {
			r.Kill()
		}
	}
	defer kill()
	watchdog := time.AfterFunc(2*time.Second, kill)
	defer watchdog.Stop()
	awaitAll := func(text string) error {
		for _, r := range receivers {
			if _, err := r.Await(text); err != nil {
				return err
			}
		}
		return nil
	}

	if _, err := sender.Await("Starting transfer"); err != nil {
		return 0, err
	}
	start := time.Now()
	if err := awaitAll("Connected as"); err != nil {
		return 0, err
	}
	watchdog.Reset(15 * time.Second)
	if err := awaitAll("Transfer complete"); err != nil {
		return 0, err
	}
	took := time.Since(start)
	return took, harness.Stop(receivers...)
}
