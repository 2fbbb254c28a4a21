package discovery

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/transport/address"
	"github.com/collage/collage/internal/transport/mdns"
)

const (
	maxString = 255  // of a TXT record
	maxText   = 1100 // with the other records, that fits one Ethernet frame
	maxAddrs  = 8

	labelPrefix = "label."
)

// text is n as the strings of a TXT record.
func (n Node) text() ([]string, error) {
	text := []string{"txtvers=1", "cluster=" + n.Cluster, "id=" + n.ID.String(), "name=" + cut(n.Name, maxString-len("name="))}
	for i, a := range n.Addrs {
		text = append(text, "addr"+strconv.Itoa(i)+"="+a)
	}
	const remedy = "set OmitLabels to announce the node without its labels"
	for _, key := range slices.Sorted(maps.Keys(n.Labels)) {
		if strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' || r == '=' }) {
			return nil, fmt.Errorf("label %q: a TXT record's key must be printable ASCII without '='; %s", key, remedy)
		}
		s := labelPrefix + key + "=" + n.Labels[key]
		if len(s) > maxString {
			return nil, fmt.Errorf("label %q takes %d bytes of a TXT record, and may take %d; %s", key, len(s), maxString, remedy)
		}
		text = append(text, s)
	}
	if size := textSize(text); size > maxText {
		return nil, fmt.Errorf("the name, addresses and labels take %d bytes of a TXT record, and may take %d; %s", size, maxText, remedy)
	}
	return text, nil
}

func textSize(text []string) (size int) {
	for _, s := range text {
		size += 1 + len(s)
	}
	return size
}

// cut shortens s to at most size bytes of whole characters.
func cut(s string, size int) string { return strings.ToValidUTF8(s[:min(len(s), size)], "") }

// readNode is the reverse of text, for a stranger's record that came over loopback or not.
func readNode(text []string, loopback bool) (n Node, ok bool) {
	if textSize(text) > maxText || len(text) == 0 || text[0] != "txtvers=1" {
		return n, false
	}
	for _, s := range text {
		key, value, _ := strings.Cut(s, "=")
		switch {
		case key == "cluster":
			n.Cluster = value
		case key == "id":
			if id, err := uuid.Parse(value); err == nil {
				n.ID = id
			}
		case key == "name":
			n.Name = value
		case strings.HasPrefix(key, "addr"):
			if d, err := address.ParseTold(value); err == nil && len(n.Addrs) < maxAddrs && meaningful(d, loopback) {
				n.Addrs = append(n.Addrs, d.String())
			}
		case strings.HasPrefix(key, labelPrefix):
			if n.Labels == nil {
				n.Labels = map[string]string{}
			}
			n.Labels[key[len(labelPrefix):]] = value
		}
	}
	return n, checkCluster(n.Cluster) == nil && n.ID != uuid.Nil && len(n.Addrs) > 0
}

// meaningful reports whether d may stand in an announcement. Only IP addresses may, and loopback
// ones only on loopback, so that a stranger can't point a node at its own host's private sockets.
func meaningful(d connection.Description, loopback bool) bool {
	ip, err := netip.ParseAddr(d.Host)
	if err != nil || d.Path != "" || d.Port == 0 || address.IsGroup(d) || ip.Zone() != "" {
		return false
	}
	ip = ip.Unmap()
	return ip.IsGlobalUnicast() || ip.Is4() && ip.IsLinkLocalUnicast() || loopback && ip.IsLoopback()
}

// addressesOn picks those of a node's addresses that are of use on l, where a wildcard is l's own.
func addressesOn(l mdns.Link, listening []string) (addrs []string, firstPort uint16) {
	for _, a := range listening {
		d, err := connection.Parse(a)
		if err != nil {
			continue
		}
		if ip, _ := netip.ParseAddr(d.Host); d.Path == "" && (d.Host == "" || ip.IsUnspecified()) {
			if d.Interface != "" && d.Interface != l.Name {
				continue
			}
			d.Host = l.IP.String()
		}
		if d.Host == "localhost" {
			d.Host = "127.0.0.1"
		}
		d.Interface = "" // the name means nothing on another host
		if len(addrs) < maxAddrs && meaningful(d, l.Loopback()) {
			if addrs = append(addrs, d.String()); firstPort == 0 {
				firstPort = uint16(d.Port)
			}
		}
	}
	return addrs, firstPort
}

// service is n in DNS-SD's terms. The id makes its names unique, so they need no probing.
func (n Node) service(l mdns.Link, port uint16) (mdns.Service, error) {
	text, err := n.text()
	name := strings.Map(func(r rune) rune {
		if r <= ' ' || r > '~' || r == '.' || r == '\\' {
			return '-'
		}
		return r
	}, n.Name)
	id := n.ID.String()
	return mdns.Service{Type: serviceType, Instance: cut(name, 26) + "-" + id, Host: "collage-" + id, IP: l.IP, Port: port, Text: text}, err
}
