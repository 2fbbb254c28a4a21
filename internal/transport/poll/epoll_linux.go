package poll

import (
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// An epoll keeps its sockets in inner. Go's poller sees only outer, which holds inner,
// so muting inner there keeps a packet from waking the pump while a waiter polls.
type epoll struct {
	inner, outer int
	bell         int // an eventfd in inner, rung for sources that epoll would not report
	file         *os.File
	pumped       chan struct{}
	count        atomic.Int32
	inMemory     atomic.Pointer[[]*polled]
	muting       muting
	waker        *waker // held for the Sockets to come, so that adding one can't fail

	life   sync.RWMutex // held for reading around the use of a descriptor outside mu
	closed bool         // written under both life and mu

	mu      sync.Mutex // held by whoever polls
	sources map[int32]*polled
	lastID  int32
	newest  *polled // nil once it is dropped
	events  [128]unix.EpollEvent

	hasPoked atomic.Bool
	pokeMu   sync.Mutex
	poked    []*polled
}

const bellID = 0

func newEpoll() (*epoll, error) {
	if Portable() {
		return nil, nil
	}
	e := &epoll{inner: -1, outer: -1, bell: -1, sources: map[int32]*polled{}, pumped: make(chan struct{})}
	e.muting.alarm = -1
	if err := e.open(); err != nil {
		for _, fd := range []int{e.inner, e.outer, e.bell, e.muting.alarm} {
			_ = unix.Close(fd)
		}
		return nil, fmt.Errorf("create an epoll instance: %w", err)
	}
	e.file = os.NewFile(uintptr(e.outer), "epoll")
	go e.pump()
	return e, nil
}

func (e *epoll) open() (err error) {
	if e.inner, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return err
	}
	if e.outer, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return err
	}
	if e.bell, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK); err != nil {
		return err
	}
	if err = control(e.inner, unix.EPOLL_CTL_ADD, e.bell, unix.EPOLLIN, bellID); err != nil {
		return err
	}
	if err = control(e.outer, unix.EPOLL_CTL_ADD, e.inner, unix.EPOLLIN, 0); err != nil {
		return err
	}
	if e.muting.alarm, err = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC); err != nil {
		return err
	}
	if err = control(e.outer, unix.EPOLL_CTL_ADD, e.muting.alarm, unix.EPOLLIN, 0); err != nil {
		return err
	}
	if err = unix.SetNonblock(e.outer, true); err != nil {
		return err
	}
	e.waker, err = openWaker()
	return err
}

// control is epoll_ctl without telling the scheduler, as it never blocks.
func control(epfd, op, fd int, events uint32, id int32) error {
	event := unix.EpollEvent{Events: events, Fd: id}
	_, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_CTL, uintptr(epfd), uintptr(op), uintptr(fd),
		uintptr(unsafe.Pointer(&event)), 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}

func yield() { _, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) }

func (e *epoll) pump() {
	defer close(e.pumped)
	raw, err := e.file.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Read(func(uintptr) bool { // ends when the file is closed
		noteWoken()
		e.forgetAlarm()
		e.stopLingering()
		for more := true; more; {
			e.mu.Lock()
			more = e.pass()
			e.mu.Unlock()
		}
		return false
	})
}

// try polls once, unless another goroutine is at it, and reports whether anything had arrived.
func (e *epoll) try() bool {
	if e.onlyMemory() && !e.anyPending() && !e.hasPoked.Load() && !e.muting.sockets.Load() {
		return false // and the pump hears of a peer's end
	}
	if !e.mu.TryLock() {
		return false
	}
	defer e.mu.Unlock()
	arrived := e.readMemory()
	if arrived && e.onlyMemory() {
		return true
	}
	// A tile has one peer, and reading its socket outright saves a call for each message.
	// Through TLS, each read that finds nothing would allocate.
	if s := e.newest; s != nil && len(e.sources) == 1 && !s.encrypted && s.memory == nil {
		return s.read()
	}
	return e.pass() || arrived
}

func (e *epoll) pass() bool {
	if e.closed {
		return false
	}
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(e.inner),
		uintptr(unsafe.Pointer(&e.events)), uintptr(len(e.events)), 0, 0, 0)
	if errno != 0 {
		return errno == unix.EINTR
	}
	for _, event := range e.events[:n] {
		if event.Fd == bellID {
			e.answerBell()
		} else if s := e.sources[event.Fd]; s != nil {
			s.read()
		}
	}
	if int(n) == len(e.events) {
		e.ring() // the sockets left over raise no new edge
	}
	return n > 0
}

func (e *epoll) whileOpen(f func()) {
	e.life.RLock()
	defer e.life.RUnlock()
	if !e.closed {
		f()
	}
}

// poke has s read soon, whether or not its socket is readable.
func (e *epoll) poke(s *polled) {
	e.pokeMu.Lock()
	if !s.poked {
		s.poked = true
		e.poked = append(e.poked, s)
		e.hasPoked.Store(true)
	}
	e.pokeMu.Unlock()
	e.ring()
}

func (e *epoll) ring() {
	one := uint64(1)
	e.whileOpen(func() { _, _ = write(e.bell, (*[8]byte)(unsafe.Pointer(&one))[:]) })
}

func (e *epoll) answerBell() {
	var count [8]byte
	_, _ = read(e.bell, count[:])
	e.pokeMu.Lock()
	poked := e.poked
	e.poked = nil
	e.hasPoked.Store(false)
	for _, s := range poked {
		s.poked = false
	}
	e.pokeMu.Unlock()
	for _, s := range poked {
		s.read()
	}
}

func (e *epoll) empty() bool { return e == nil || e.count.Load() == 0 }

// add returns nil unless c is, or wraps, a Pollable that no other poller reads.
func (e *epoll) add(c net.Conn, r Receiver) source {
	base, memory, encrypted := pollableUnder(c)
	if e == nil || base == nil {
		return nil
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for e.lastID++; e.lastID == bellID || e.sources[e.lastID] != nil; {
		e.lastID++
	}
	s := &polled{epoll: e, id: e.lastID, conn: c, base: base, registration: base.registration(), receiver: r, memory: memory, encrypted: encrypted}
	if e.closed || !s.registration.source.CompareAndSwap(nil, s) {
		return nil
	}
	if socket, ok := base.(*Socket); ok {
		socket.leaveGoPoller(e.waker)
	}
	e.sources[s.id], e.newest = s, s
	if e.count.Add(1); memory != nil {
		s.written, s.taken = memory.Indexes()
		e.noteMemory(s, true)
	}
	e.poke(s) // a wrapper may hold bytes already
	return s
}

func pollableUnder(c net.Conn) (_ Pollable, memory Memory, encrypted bool) {
	for {
		if m, ok := c.(Memory); ok {
			memory = m
		}
		switch layer := c.(type) {
		case Pollable:
			return layer, memory, encrypted
		case *tls.Conn:
			c, encrypted = layer.NetConn(), true
		case Wrapper:
			c = layer.NetConn()
		default:
			return nil, nil, false
		}
	}
}

func (e *epoll) close() error {
	if e == nil {
		return nil
	}
	e.mu.Lock()
	if e.closed {
		e.mu.Unlock()
		return nil
	}
	for _, s := range e.sources {
		s.drop()
	}
	e.life.Lock()
	e.closed = true
	e.life.Unlock()
	e.mu.Unlock()

	err := e.file.Close()
	<-e.pumped
	_ = unix.Close(e.inner)
	_ = unix.Close(e.bell)
	_ = unix.Close(e.muting.alarm)
	e.waker.release()
	return err
}
