// Package wire is the format of a link between two nodes: its opening, its frames,
// and the fields inside them. doc/internals/protocol.md describes it.
package wire

import "encoding/binary"

// A Service is one protocol that runs over a link.
type Service uint8

// The services. A node announces those it has as feature bits of the same number.
const (
	Link Service = iota
	Directory
	Commands
	Objects
	Barriers
	Queues
	Elections

	Services = 16
)

// The feature bits beyond those of the services.
const (
	// FeatureBlocks is that of a node that takes messages in blocks.
	FeatureBlocks uint64 = 1 << (Services + iota)
	// FeatureResubscribe is that of a node whose masters take a subscription in place of another.
	FeatureResubscribe
	// FeatureMerge is that of a node whose masters take replicas' commits as proposals.
	FeatureMerge
	// FeatureGraphs is that of a node whose replicas take graphs.
	FeatureGraphs
	// FeatureFailover is that of a node that knows epochs, followers, standbys and frame locks.
	FeatureFailover
	// FeatureSharedMemory is that of a node that moves a link on its host to shared memory. It is a setting, and not in Features.
	FeatureSharedMemory
	// FeatureCondition is that of a node that answers co:condition.
	FeatureCondition
)

// Features is all of those that this release has.
const Features = FeatureBlocks | FeatureResubscribe | FeatureMerge | FeatureGraphs | FeatureFailover | FeatureCondition

// A Kind says what a frame holds: the service in its high byte, and that service's message in the low.
type Kind uint16

// Kinds is the first Kind of each service.
const (
	LinkKinds      = Kind(Link) << 8
	DirectoryKinds = Kind(Directory) << 8
	CommandKinds   = Kind(Commands) << 8
	ObjectKinds    = Kind(Objects) << 8
	BarrierKinds   = Kind(Barriers) << 8
	QueueKinds     = Kind(Queues) << 8
	ElectionKinds  = Kind(Elections) << 8
)

// The link's own messages.
const (
	KindHello Kind = LinkKinds + iota + 1
	KindVerdict
	KindHeartbeat
	KindGoodbye
	KindPing
	KindPong
	KindCast  // in a group: the recipients of the next frame
	KindProbe // in a group
	KindCastAck
	KindCastLost
	KindAddresses
	KindBlocks    // holds the header of a frame whose payload follows in blocks
	KindPlain     // a block as it is
	KindPacked    // a compressed block
	KindPace      // how fast blocks arrived over the link
	KindGroupPace // and through a group
	KindShare     // in the handshake
	KindLoan      // stands for a frame in the sender's memory
	KindLoanAnswer
)

// Service is the protocol that k belongs to.
func (k Kind) Service() Service { return Service(k >> 8) }

// HeaderSize is the length of a frame's header: 16 bits of kind, then 48 bits of payload length.
const HeaderSize = 8

// AppendHeader appends the header of a frame with size bytes of payload.
func AppendHeader(b []byte, kind Kind, size int) []byte {
	return binary.LittleEndian.AppendUint64(b, uint64(kind)|uint64(size)<<16)
}

// AppendFrame appends a frame whose payload is head followed by body.
func AppendFrame(b []byte, kind Kind, head, body []byte) []byte {
	return append(append(AppendHeader(b, kind, len(head)+len(body)), head...), body...)
}

// ParseHeader reads the first HeaderSize bytes of b.
func ParseHeader(b []byte) (kind Kind, size int64) {
	h := binary.LittleEndian.Uint64(b)
	return Kind(h), int64(h >> 16)
}
