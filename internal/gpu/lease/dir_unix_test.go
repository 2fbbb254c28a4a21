//go:build linux || darwin

package lease

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestWhatIsMadeIsOpenToAllUsers(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	d := Dir(filepath.Join(t.TempDir(), "leases"))
	h, err := d.Take([]Device{{Key: "a"}}, 1, 1, Holder{})
	if err != nil {
		t.Fatal(err)
	}
	defer h.Release()
	for path, want := range map[string]os.FileMode{string(d): os.ModeDir | os.ModeSticky | 0o777, d.Path("a"): 0o666} {
		if info, err := os.Stat(path); err != nil || info.Mode()&^os.ModeSetgid != want {
			t.Errorf("%s: %v, %v; want %v", path, info, err, want)
		}
	}
}

func TestOnlyPlainFilesInAGuardedDirectoryAreUsed(t *testing.T) {
	for name, spoil := range map[string]func(d Dir, other string) error{
		"symbolic link": func(d Dir, other string) error { return os.Symlink(other, d.Path("a")) },
		"hard link":     func(d Dir, other string) error { return os.Link(other, d.Path("a")) },
		"named pipe":    func(d Dir, _ string) error { return syscall.Mkfifo(d.Path("a"), 0o600) },
		"not sticky":    func(d Dir, _ string) error { return os.Chmod(string(d), 0o777) },
		"linked directory": func(d Dir, other string) error {
			os.Remove(string(d))
			return os.Symlink(filepath.Dir(other), string(d))
		},
	} {
		d, other := Dir(t.TempDir()), filepath.Join(t.TempDir(), "other")
		if err := os.WriteFile(other, []byte("mine"), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := spoil(d, other); err != nil {
			t.Fatal(err)
		}
		_, err := d.Take([]Device{{Key: "a"}}, 1, 1, Holder{})
		if text, _ := os.ReadFile(other); err == nil || string(text) != "mine" {
			t.Errorf("%s: got %v, and the other file holds %q", name, err, text)
		}
	}
}
