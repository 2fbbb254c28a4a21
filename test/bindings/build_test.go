// Package bindings_test installs the C library and the Python wheel as their users do, and runs their tests.
package bindings_test

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

var root, scratch string

func TestMain(m *testing.M) {
	var err error
	if root, err = filepath.Abs("../.."); err == nil {
		scratch, err = os.MkdirTemp("", "bindings")
	}
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run runs a program outside the checkout, and returns what it has printed.
func run(env []string, command ...string) (string, error) {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Env = scratch, append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", strings.Join(command, " "), err, out)
	}
	return string(out), err
}

var install = sync.OnceValues(func() (string, error) {
	return run(nil, "make", "-C", root+"/bindings/c", "install", "PREFIX="+scratch+"/prefix", "BUILD="+scratch+"/build")
})

// installed returns the library's prefix.
func installed(t *testing.T) string {
	t.Helper()
	if os.Getenv("CO_TEST_BINDINGS") == "" {
		t.Skip("set CO_TEST_BINDINGS=1, with make, gcc, g++, pkg-config, cmake, xvfb, libglfw3-dev and Mesa")
	}
	_, err := install()
	check(t, err)
	return scratch + "/prefix"
}

// compile builds one of the C or C++ tests with the flags of pkg-config, under the sanitizers.
func compile(t *testing.T, source string) string {
	t.Helper()
	prefix := installed(t)
	flags, err := run([]string{"PKG_CONFIG_PATH=" + prefix + "/lib/pkgconfig"}, "pkg-config", "--cflags", "--libs", "collage")
	check(t, err)
	if !filepath.IsAbs(source) {
		source = root + "/bindings/c/tests/" + source
	}
	program, command := filepath.Join(t.TempDir(), "test"), "cc -std=c99"
	if strings.HasSuffix(source, ".cpp") {
		command = "c++ -std=c++17"
	}
	command += " -g -pthread -fsanitize=address,undefined -fno-sanitize-recover=all " + warnings
	_, err = run(nil, append(append(strings.Fields(command), "-o", program, source, "-Wl,-rpath,"+prefix+"/lib"), strings.Fields(flags)...)...)
	check(t, err)
	return program
}

const warnings = "-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror"

var installWheel = sync.OnceValue(func() error {
	python, fresh := os.Getenv("CO_TEST_PYTHON"), scratch+"/venv"
	_, err := run(nil, python, "-m", "pip", "wheel", "--no-index", "--no-deps", "--no-build-isolation", "-w", "wheels", root+"/bindings/python")
	if err == nil {
		// NumPy and pytest come from that Python, so nothing is downloaded.
		_, err = run(nil, python, "-m", "venv", "--without-pip", "--system-site-packages", fresh)
	}
	if err == nil {
		_, err = run(nil, fresh+"/bin/python", "-m", "pip", "install", "--no-index", "--find-links", "wheels", "collage")
	}
	return err
})

// python returns the interpreter of a new environment, into which the wheel is installed.
func python(t *testing.T) string {
	t.Helper()
	if os.Getenv("CO_TEST_PYTHON") == "" {
		t.Skip("set CO_TEST_PYTHON to a Python with numpy, msgpack, pip, hatchling and pytest")
	}
	check(t, installWheel())
	return scratch + "/venv/bin/python"
}
