package host

import (
	"testing"
	"testing/fstest"
)

func TestWithinCgroups(t *testing.T) {
	for _, c := range []struct {
		groups, file, limit string
		want                int64
	}{
		{"0::/job/step\n", "job/step/memory.max", "300\n", 300},
		{"0::/job/step\n", "job/memory.max", "400\n", 400},
		{"0::/\n", "memory.max", "max\n", 1000},
		{"0::/\n", "memory.max", "2000\n", 1000},
		{"0::/job\n", "other/memory.max", "300\n", 1000},
		{"3:cpu:/\n2:memory:/job\n", "memory/job/memory.limit_in_bytes", "500\n", 500},
	} {
		root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(c.groups)}, "sys/fs/cgroup/" + c.file: {Data: []byte(c.limit)}}
		if got := withinCgroups(root, 1000); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
