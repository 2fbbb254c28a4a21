// Package cli is what the examples' command lines share: errors, sizes and the picture's file.
package cli

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"image"
	"image/png"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Parse reads a command line. After printing the help, it returns flag.ErrHelp.
func Parse(fs *flag.FlagSet, args []string) error {
	fs.SetOutput(io.Discard) // or the list of flags would bury the error
	err := fs.Parse(args)
	if err == nil {
		return nil
	}
	if errors.Is(err, flag.ErrHelp) {
		fs.SetOutput(os.Stdout)
		fs.Usage()
	}
	return fmt.Errorf("%w; -help lists the flags", err)
}

// Size is a width and a height, written as 3x2.
type Size struct{ X, Y int }

// MaxSide bounds a picture's width and height.
const MaxSide = 16384

func (s Size) String() string { return fmt.Sprintf("%dx%d", s.X, s.Y) }

// Set implements flag.Value.
func (s *Size) Set(text string) error {
	left, right, _ := strings.Cut(strings.NewReplacer("X", "x", "×", "x").Replace(text), "x")
	x, errX := strconv.Atoi(strings.TrimSpace(left))
	y, errY := strconv.Atoi(strings.TrimSpace(right))
	if errors.Join(errX, errY) != nil || min(x, y) < 1 || max(x, y) > MaxSide {
		return fmt.Errorf("want two numbers from 1 to %d, as in 3x2 or 640x360", MaxSide)
	}
	*s = Size{x, y}
	return nil
}

// CheckOut finds out before the run that the picture has nowhere to go. An empty path is no file.
func CheckOut(path string) error {
	if path == "" {
		return nil
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return fmt.Errorf("-out %s is a directory: name a file in it", path)
	}
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return fmt.Errorf("-out %s: %w", path, err)
	}
	return nil
}

// WritePNG writes a picture to a file.
func WritePNG(path string, img image.Image) error {
	var encoded bytes.Buffer
	if err := png.Encode(&encoded, img); err != nil {
		return err
	}
	return os.WriteFile(path, encoded.Bytes(), 0o644)
}
