package verbs

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"strconv"
)

// sockaddr is a struct sockaddr_storage.
type sockaddr [128]byte

func newSockaddr(a netip.AddrPort) (*sockaddr, error) {
	s, ip := new(sockaddr), a.Addr()
	binary.BigEndian.PutUint16(s[2:], a.Port())
	if ip.Is4() {
		binary.NativeEndian.PutUint16(s[:], familyIPv4)
		copy(s[4:], ip.AsSlice())
		return s, nil
	}
	binary.NativeEndian.PutUint16(s[:], familyIPv6)
	copy(s[8:], ip.AsSlice())
	if zone := ip.Zone(); zone != "" {
		index, err := strconv.ParseUint(zone, 10, 32)
		if err != nil {
			iface, err := net.InterfaceByName(zone)
			if err != nil {
				return nil, fmt.Errorf("interface %q: %w", zone, err)
			}
			index = uint64(iface.Index)
		}
		binary.NativeEndian.PutUint32(s[24:], uint32(index))
	}
	return s, nil
}

func (s *sockaddr) addrPort() netip.AddrPort {
	port := binary.BigEndian.Uint16(s[2:])
	if binary.NativeEndian.Uint16(s[:]) == familyIPv4 {
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(s[4:])), port)
	}
	ip := netip.AddrFrom16([16]byte(s[8:])).Unmap()
	if index := binary.NativeEndian.Uint32(s[24:]); index != 0 && ip.IsLinkLocalUnicast() {
		ip = ip.WithZone(strconv.FormatUint(uint64(index), 10))
	}
	return netip.AddrPortFrom(ip, port)
}
