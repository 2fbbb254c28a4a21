package address

import (
	"cmp"
	"slices"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/transport/traits"
)

// CompareRoutes puts the better address first: by bandwidth where that is given, then by transport.
func CompareRoutes(a, b connection.Description) int {
	return cmp.Or(cmp.Compare(b.Bandwidth, a.Bandwidth), cmp.Compare(traits.Rank(a.Transport), traits.Rank(b.Transport)))
}

// Routes returns those of another node's addresses that can be dialled, the best first.
// One that doesn't parse is of a transport that only that node has.
func Routes(addresses []string) []connection.Description {
	var list []connection.Description
	for _, text := range addresses {
		if d, err := ParseTold(text); err == nil && !IsGroup(d) {
			if HasHost(d) && d.Host != "" {
				d.Interface = "" // the name of one on the other host
			}
			list = append(list, d)
		}
	}
	slices.SortStableFunc(list, CompareRoutes)
	return list
}
