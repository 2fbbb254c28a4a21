package rdma

// A Device is an RDMA adapter of this host, or a software one.
type Device struct {
	Name    string   // as in mlx5_0
	GUID    string   // the node GUID, as in 0c42:a103:0065:1e9a
	Netdevs []string // the network interfaces whose addresses lead to it
	Files   []string // its character devices, which a container needs too
	Ports   []Port
}

// A Port is one link of a Device, at one moment.
type Port struct {
	Number    int // from 1
	State     PortState
	LinkLayer string            // InfiniBand, or Ethernet for RoCE and iWARP
	Rate      int64             // bytes a second; 0 is unknown, and a software device's is nominal
	Counters  map[string]uint64 // InfiniBand's and the driver's own, by the kernel's names
}

// A PortState is the kernel's name for the state of a link. Only an active port carries traffic.
type PortState string

const (
	PortDown   PortState = "DOWN"
	PortInit   PortState = "INIT" // the cable is in, and no subnet manager has set the port up
	PortArmed  PortState = "ARMED"
	PortActive PortState = "ACTIVE"
)

// Devices lists this host's RDMA devices by name. It needs neither the verbs libraries nor
// any privilege. Without a device the list is empty. On systems other than Linux the error
// matches [errors.ErrUnsupported].
func Devices() ([]Device, error) { return listDevices() }
