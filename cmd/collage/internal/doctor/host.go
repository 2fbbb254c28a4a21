package doctor

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/rdma"
)

const (
	// wantedBuffer is what a member of a multicast group asks for.
	wantedBuffer = 16 << 20
	// lockedForPeer is what a link's two RDMA connections lock, with the default ring.
	lockedForPeer = 4 << 20
	manyPeers     = 64
)

func (d *doctor) checkBuffers() { d.judgeBuffers(bufferLimit()) }

func (d *doctor) judgeBuffers(limit int64, command string, err error) {
	size := cli.Bytes(float64(limit))
	switch udp := d.uses("rsp") || d.uses("quic"); {
	case err != nil && udp:
		d.warn("buffers", "can't tell the limit of a socket's buffers: "+err.Error(), "In a container, raise it on the host.", command)
	case err != nil:
		d.ok("buffers", "their limit is unknown, and matters only to multicast and QUIC")
	case limit >= wantedBuffer:
		d.ok("buffers", "a socket may have %s, which is all that multicast asks for", size)
	case udp:
		d.warn("buffers", fmt.Sprintf("a socket may have only %s, which slows multicast and QUIC", size), "Raise the limit, as root.", command)
	default:
		d.ok("buffers", "a socket may have %s, which is fine for TCP, and would slow multicast and QUIC", size)
	}
}

func (d *doctor) checkRDMA() {
	devices, err := rdma.Devices()
	d.judgeRDMA(devices, err, lockedLimit())
}

// judgeRDMA finds faults only where the user has given an rdma:// address.
func (d *doctor) judgeRDMA(devices []rdma.Device, err error, locked uint64) {
	needed := d.uses("rdma")
	bad := d.warn
	if needed {
		bad = d.fault
	}
	switch {
	case err != nil && (needed || !errors.Is(err, errors.ErrUnsupported)):
		bad("rdma", err.Error(), "Use tcp://, or a Linux host whose /sys can be read.", "")
		return
	case len(devices) == 0 && needed:
		bad("rdma", "this host has no RDMA device", "Use tcp://, or load the adapter's driver and then:", "modprobe rdma_ucm")
		return
	case len(devices) == 0:
		d.ok("rdma", "there is no device, and no address needs one")
		return
	}
	active := 0
	for _, device := range devices {
		for _, port := range device.Ports {
			name := fmt.Sprintf("%s port %d (%s)", device.Name, port.Number, port.LinkLayer)
			switch port.State {
			case rdma.PortActive:
				active++
				d.ok("rdma", "%s is active, with the interfaces [%s]", name, strings.Join(device.Netdevs, " "))
			case rdma.PortInit, rdma.PortArmed:
				d.warn("rdma", name+" waits for a subnet manager", "Run one, on the switch or on a host.", "systemctl start opensm")
			default:
				d.warn("rdma", fmt.Sprintf("%s is %s", name, port.State), "If it is to be used, check its cable and bring its interface up.", "rdma link")
			}
		}
		for _, file := range device.Files {
			// Verbs need no others, and those for managing the fabric are root's by design.
			if name := filepath.Base(file); !strings.HasPrefix(name, "uverbs") && name != "rdma_cm" {
				continue
			}
			if err := mayUse(file); err != nil {
				bad("rdma", fmt.Sprintf("%s needs %s: %v", device.Name, file, err),
					"Install rdma-core, whose udev rules open it to users, and give a container /dev/infiniband.", "")
			}
		}
	}
	if active == 0 && needed {
		d.fault("rdma", "no port is active", "Mend one of the ports above, or use tcp://.", "rdma link")
	}
	const raise = "Raise memlock in /etc/security/limits.conf, or LimitMEMLOCK for a systemd unit, and then:"
	message := fmt.Sprintf("a process may lock %s of memory, and each peer takes %s", cli.Bytes(float64(locked)), cli.Bytes(lockedForPeer))
	switch {
	case locked <= lockedForPeer:
		bad("rdma", message, raise, "ulimit -l unlimited")
	case locked < manyPeers*lockedForPeer:
		d.warn("rdma", message, raise, "ulimit -l unlimited")
	default:
		d.ok("rdma", "the locked-memory limit allows %d peers or more", manyPeers)
	}
}
