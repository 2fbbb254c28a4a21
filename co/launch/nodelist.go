package launch

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var (
	nodePattern = regexp.MustCompile(`^((?:[\w.:-]|\[[\d,:-]+\])+)(?:,|$)`)
	nodeRange   = regexp.MustCompile(`^(\d{1,9})(?:-(\d{1,9}))?$`)
	nodeWidth   = regexp.MustCompile(`^(\d):`)
)

// firstHosts expands up to n names of a list such as Slurm's "r[1-2]n[08-11,15],gpu7",
// or Open MPI's "node[2:8-11]", where 2 is the number of digits.
func firstHosts(list string, n int) ([]string, error) {
	var hosts []string
	for rest := list; len(hosts) < n && (rest != "" || hosts == nil); {
		match := nodePattern.FindStringSubmatch(rest)
		if match == nil || !expand("", match[1], n, &hosts) {
			return nil, fmt.Errorf("%q is not a node list such as node[01-04,07]", list)
		}
		rest = rest[len(match[0]):]
	}
	return hosts, nil
}

func expand(done, pattern string, n int, hosts *[]string) bool {
	before, rest, ok := strings.Cut(pattern, "[")
	if !ok {
		*hosts = append(*hosts, done+pattern)
		return true
	}
	ranges, after, _ := strings.Cut(rest, "]")
	width := 0
	if nodeWidth.MatchString(ranges) {
		width, ranges = int(ranges[0]-'0'), ranges[2:]
	}
	for item := range strings.SplitSeq(ranges, ",") {
		match := nodeRange.FindStringSubmatch(item)
		if match == nil {
			return false
		}
		from, _ := strconv.Atoi(match[1])
		to := from
		if match[2] != "" {
			to, _ = strconv.Atoi(match[2])
		}
		if to < from {
			return false
		}
		for i := from; i <= to && len(*hosts) < n; i++ {
			if !expand(fmt.Sprintf("%s%s%0*d", done, before, max(width, len(match[1])), i), after, n, hosts) {
				return false
			}
		}
	}
	return true
}
