package bindings_test

import (
	"strings"
	"testing"

	"github.com/collage/collage/internal/testutil/recorded"
)

func TestPython(t *testing.T) {
	env := []string{"OTHER_LIBRARY=" + installed(t) + "/lib/libcollage.so.1", "GO_NODE=" + goNode(t).Addr()}
	out, err := run(env, python(t), "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", "-W", "error", root+"/bindings/python/tests")
	check(t, err)
	if !strings.Contains(out, " passed") || strings.Contains(out, "skipped") {
		t.Errorf("all must run:\n%s", out)
	}
}

func TestPythonKeepsItsRecord(t *testing.T) {
	out, err := run(nil, python(t), "-B", root+"/bindings/python/tests/names.py")
	check(t, err)
	recorded.Check(t, root+"/api/python.txt", strings.Split(strings.TrimSpace(out), "\n"))
}
