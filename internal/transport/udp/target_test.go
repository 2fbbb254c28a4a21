package udp

import (
	"net"
	"net/netip"
	"testing"
)

func TestInfiniBandMulticastHasTheFabricsMTU(t *testing.T) {
	for _, c := range []struct {
		address, mtu int
		options      string
		want         int // or 0 for an error
	}{
		{6, 65520, "", 65520},
		{20, 65520, "", 2044},
		{20, 65520, "mtu=4092", 4092},
		{20, 65520, "mtu=9000", 0},
		{20, 4092, "", 4092},
	} {
		target := target{group: netip.MustParseAddrPort("239.255.0.1:1"), ifi: &net.Interface{MTU: c.mtu, HardwareAddr: make([]byte, c.address)}}
		if err := target.setOptions(c.options); (err != nil) != (c.want == 0) || err == nil && target.payload != c.want-28 {
			t.Errorf("%+v: a payload of %d, %v", c, target.payload, err)
		}
	}
}
