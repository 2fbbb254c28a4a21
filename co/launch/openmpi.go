package launch

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/collage/collage/co/launch/internal/exchange"
	"github.com/collage/collage/internal/transport/netif"
)

var (
	mpirunAddresses = regexp.MustCompile(`tcp://([0-9.,]+):`)
	mpirunHost      = regexp.MustCompile(`^(?:prterun|mpirun|mpiexec)-(.+)-\d+@\d+$`)
)

// openMPIHosts lists where Open MPI 4 may have put rank 0, which it does not say: on mpirun's
// own host, or on the first of the others.
func openMPIHosts(env func(string) string) (hosts []string) {
	if match := mpirunAddresses.FindStringSubmatch(env("OMPI_MCA_orte_hnp_uri")); match != nil {
		hosts = strings.Split(match[1], ",")
	}
	nodes, _, _ := strings.Cut(env("OMPI_MCA_orte_node_regex"), "@")
	if named, err := firstHosts(nodes, 2); err == nil {
		hosts = append(hosts, named[min(len(hosts), 1):]...) // the first is mpirun's
	}
	return hosts
}

const importPMIx = `import _ "github.com/collage/collage/co/launch/pmix"`

// askOpenMPI5 completes a meeting on several hosts. Open MPI 5 has neither a host nor a key in the environment.
func (m *meeting) askOpenMPI5(ctx context.Context, env func(string) string, p Place, secured bool) error {
	if m.oneHost || env("PRTE_LAUNCHED") == "" || len(m.hosts) > 0 && secured {
		return nil
	}
	if exchange.PMIx == nil {
		return m.guessOpenMPI5(env, p)
	}
	offer := []string{"-"} // the user's own secret is not passed on
	if p.Rank == 0 {
		if !secured {
			offer[0] = rand.Text() + rand.Text()
		}
		offer = append(offer, ownHosts()...)
	}
	text, err := exchange.PMIx(ctx, strings.Join(offer, " "))
	if err != nil {
		return fmt.Errorf("ask Open MPI for rank 0's host (or give all ranks CO_ROOT and CO_SECRET): %w", err)
	}
	secret, hosts, _ := strings.Cut(text, " ")
	if m.secret = strings.TrimPrefix(secret, "-"); len(m.hosts) == 0 {
		m.hosts = strings.Fields(hosts)
	}
	return nil
}

// guessOpenMPI5 takes mpirun's host, which is in the job's id. Rank 0 knows if that is wrong, and its failure ends the job.
func (m *meeting) guessOpenMPI5(env func(string) string, p Place) error {
	if len(m.hosts) > 0 {
		return nil
	}
	short := func(host string) string { return strings.ToLower(strings.Split(host, ".")[0]) }
	match := mpirunHost.FindStringSubmatch(env("PMIX_NAMESPACE"))
	if match == nil || p.Rank == 0 && short(match[1]) != short(env("PMIX_HOSTNAME")) {
		return fmt.Errorf("%s does not say where rank 0 runs: set CO_ROOT to its host, or add %s", p.Launcher, importPMIx)
	}
	m.hosts = match[1:]
	return nil
}

// ownHosts lists a few of this host's addresses, the likeliest first.
func ownHosts() []string {
	const most = 8
	hosts := []string{netif.Outward().String()}
	all, _ := net.Interfaces()
	for _, ifi := range all {
		if ips := netif.Of(&ifi); len(ips) > 0 && ips[0].IsGlobalUnicast() && !slices.Contains(hosts, ips[0].String()) {
			hosts = append(hosts, ips[0].String())
		}
	}
	return hosts[:min(len(hosts), most)]
}
