package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"regexp"
	"slices"
	"strings"
)

// mostHosts bounds the hosts on which a rank looks for rank 0.
const mostHosts = 256

// slurmHosts lists where a step's rank 0 may be, the likeliest first. Slurm sorts the step's list, so that
// is its first host only if the user has not ordered the tasks.
func slurmHosts(env func(string) string) ([]string, error) {
	n := 1
	if env("SLURM_HET_SIZE")+env("SLURM_PACK_SIZE") != "" || strings.HasPrefix(env("SLURM_DISTRIBUTION"), "arbitrary") {
		n = mostHosts
	}
	hosts, err := firstHosts(env("SLURM_STEP_NODELIST"), n)
	if err != nil {
		return nil, fmt.Errorf("SLURM_STEP_NODELIST: %w", err)
	}
	if first, err := firstHosts(cmp.Or(env("SLURM_JOB_NODELIST_HET_GROUP_0"), env("SLURM_JOB_NODELIST_PACK_GROUP_0")), 1); err == nil && n > 1 {
		hosts = append(first, slices.DeleteFunc(hosts, func(h string) bool { return h == first[0] })...)
	}
	return hosts, nil
}

var nodeAddr = regexp.MustCompile(`\bNodeAddr=(\S+)`)

// slurmAddress returns the host to dial for a NodeName, which need not be a name that resolves.
func slurmAddress(ctx context.Context, name string) string {
	_, err := net.DefaultResolver.LookupHost(ctx, name)
	if _, unknown := errors.AsType[*net.DNSError](err); !unknown || strings.HasPrefix(name, "-") {
		return name
	}
	out, _ := exec.CommandContext(ctx, "scontrol", "-o", "show", "node", name).Output() // dialling the name will say what is wrong
	if match := nodeAddr.FindSubmatch(out); match != nil {
		return string(match[1])
	}
	return name
}
