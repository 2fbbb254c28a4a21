package connection

import (
	"fmt"
	"maps"
	"math/big"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/collage/collage/internal/transport/traits"
)

func (d *Description) setOptions(query string) error {
	given, err := url.ParseQuery(query)
	if err != nil {
		return fmt.Errorf("bad options: %w", err)
	}
	options, builtIn := traits.Of(d.Transport).Options, traits.IsBuiltIn(d.Transport)
	own, seen := url.Values{}, map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		name, value := strings.ToLower(key), given[key][0]
		opt, isOwn := options[name]
		if !isOwn && name != "interface" && name != "bandwidth" {
			if builtIn {
				names := append([]string{"bandwidth", "interface"}, slices.Sorted(maps.Keys(options))...)
				return fmt.Errorf("unknown option %q, %s has %s", key, d.Transport, strings.Join(names, ", "))
			}
			own[key] = given[key]
			continue
		}
		if seen[name] || len(given[key]) > 1 {
			return fmt.Errorf("option %q is given twice", name)
		}
		seen[name] = true
		switch name {
		case "interface":
			d.Interface = value
		case "bandwidth":
			var ok bool
			if d.Bandwidth, ok = parseBandwidth(value); !ok {
				return fmt.Errorf("bandwidth %q is not a rate such as 1Gbit or 100MB", value)
			}
		default:
			n, err := parseOption(opt, value)
			if err != nil {
				return fmt.Errorf("%s %q %w", name, value, err)
			}
			own.Set(name, strconv.FormatInt(n, 10))
		}
	}
	d.Options = own.Encode()
	return nil
}

func parseOption(o traits.Option, s string) (int64, error) {
	n, err := strconv.ParseInt(s, 10, 64)
	ok, what := err == nil, "a number"
	if o.Size {
		n, ok = parseBytes(s)
		what = "a size in bytes, KiB, MiB or GiB"
	}
	if !ok || n < o.Min || n > o.Max {
		return 0, fmt.Errorf("is not %s from %d to %d", what, o.Min, o.Max)
	}
	return n, nil
}

var quantity = regexp.MustCompile(`^(\d{1,19}(?:\.\d{1,19})?) ?(?:([kmgt]i?)?(b|bit))?$`)

var prefixes = map[string]int64{
	"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12,
	"ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30, "ti": 1 << 40,
}

// parseBytes reads 1500, 100MB, 4MiB or 2.5Gbit. A bare 1G could be bits or bytes, and is refused.
func parseBytes(s string) (int64, bool) {
	m := quantity.FindStringSubmatch(strings.ToLower(s))
	if m == nil {
		return 0, false
	}
	r, ok := new(big.Rat).SetString(m[1])
	if !ok {
		return 0, false
	}
	unit := big.NewRat(prefixes[m[2]], 1)
	if m[3] == "bit" {
		unit = big.NewRat(prefixes[m[2]], 8)
	}
	r.Mul(r, unit)
	n := new(big.Int).Quo(r.Num(), r.Denom())
	return n.Int64(), n.IsInt64() && n.Sign() == r.Sign() // rounding to 0 would mean "unknown"
}

func parseBandwidth(s string) (int64, bool) {
	s = strings.TrimSuffix(strings.ToLower(s), "/s")
	if number, ok := strings.CutSuffix(s, "bps"); ok {
		s = number + "bit"
	}
	return parseBytes(s)
}

func formatBandwidth(bytes int64) string {
	for _, u := range []struct {
		name  string
		bytes int64
	}{{"Gbit", 1e9 / 8}, {"Mbit", 1e6 / 8}, {"MiB", 1 << 20}, {"KiB", 1 << 10}} {
		if bytes%u.bytes == 0 {
			return strconv.FormatInt(bytes/u.bytes, 10) + u.name
		}
	}
	return strconv.FormatInt(bytes, 10)
}
