package lease

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// Path is the file of a device. A hash keeps any key inside the directory.
func (d Dir) Path(key string) string {
	sum := sha256.Sum256([]byte(key))
	return filepath.Join(string(d), fmt.Sprintf("%x.lease", sum[:12]))
}

// open refuses whatever could lead a write to another file, as other users may have put it there.
func (d Dir) open(key string, flag int) (*os.File, error) {
	info, err := os.Lstat(filepath.Clean(string(d)))
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return nil, fmt.Errorf("the lease directory %s is a link or a file", d)
	}
	if unguarded(info) {
		return nil, fmt.Errorf("anyone can remove the files in the lease directory %s: give it mode 1777", d)
	}
	f, err := os.OpenFile(d.Path(key), flag|openFlags, 0o666)
	if err != nil {
		return nil, err
	}
	if info, err = f.Stat(); err == nil && (!info.Mode().IsRegular() || linked(info)) {
		err = fmt.Errorf("%s is not a plain file with one name", f.Name())
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// create opens a device's file for locking. What it has to make, it opens to all users.
func (d Dir) create(key string) (f *os.File, err error) {
	for range 5 {
		f, err = d.createOnce(key)
		if !errors.Is(err, os.ErrPermission) {
			break
		}
		time.Sleep(5 * time.Millisecond) // another user may be between making it and setting its mode
	}
	return f, err
}

func (d Dir) createOnce(key string) (*os.File, error) {
	err := os.Mkdir(string(d), 0o755)
	if err == nil {
		err = os.Chmod(string(d), 0o777|os.ModeSticky)
	}
	if err != nil && !errors.Is(err, os.ErrExist) {
		return nil, fmt.Errorf("make the lease directory: %w", err)
	}
	// Linux refuses a plain O_CREAT on another user's file in a sticky directory.
	f, err := d.open(key, os.O_RDWR|os.O_CREATE|os.O_EXCL)
	if errors.Is(err, os.ErrExist) {
		return d.open(key, os.O_RDWR)
	} else if err != nil {
		return nil, err
	}
	if err := f.Chmod(0o666); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}
