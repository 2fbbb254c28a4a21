package poll

import (
	"errors"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A waker wakes the goroutines that block on Sockets which have left Go's poller. It is one epoll
// instance for the process, and holds a socket only while somebody blocks on it, for just the
// directions that they wait for. So blocking takes no descriptor, and other packets wake nobody.
type waker struct {
	fd    int
	file  *os.File // fd in Go's poller
	done  chan struct{}
	users int // guarded by sharedWaker

	mu      sync.Mutex
	blocked map[int32]*Socket // by descriptor
}

var sharedWaker struct {
	sync.Mutex
	current *waker
}

// openWaker returns the process's waker, which lasts until each user has released it.
func openWaker() (*waker, error) {
	sharedWaker.Lock()
	defer sharedWaker.Unlock()
	if sharedWaker.current == nil {
		fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
		if err != nil {
			return nil, err
		}
		if err := unix.SetNonblock(fd, true); err != nil {
			return nil, errors.Join(err, unix.Close(fd))
		}
		w := &waker{fd: fd, file: os.NewFile(uintptr(fd), "epoll"), done: make(chan struct{}), blocked: map[int32]*Socket{}}
		sharedWaker.current = w
		go w.run()
	}
	sharedWaker.current.users++
	return sharedWaker.current, nil
}

// retain adds a user, on behalf of one that has not released w yet.
func (w *waker) retain() *waker {
	sharedWaker.Lock()
	defer sharedWaker.Unlock()
	w.users++
	return w
}

func (w *waker) release() {
	sharedWaker.Lock()
	defer sharedWaker.Unlock()
	if w.users--; w.users == 0 {
		sharedWaker.current = nil
		_ = w.file.Close()
		<-w.done
	}
}

func (w *waker) run() {
	defer close(w.done)
	raw, err := w.file.SyscallConn()
	if err != nil {
		return
	}
	var events [64]unix.EpollEvent
	_ = raw.Read(func(uintptr) bool { // ends when the file is closed
		for {
			n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(w.fd),
				uintptr(unsafe.Pointer(&events)), uintptr(len(events)), 0, 0, 0)
			if errno == 0 {
				w.wake(events[:n])
			}
			if errno != unix.EINTR && int(n) < len(events) {
				return false
			}
		}
	})
}

func (w *waker) wake(events []unix.EpollEvent) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, event := range events {
		if s := w.blocked[event.Fd]; s != nil {
			s.wake()
		}
	}
}

// watch changes the events of s's descriptor that wake it, from one set to another.
// The kernel reports those that hold already.
func (w *waker) watch(s *Socket, fd int, from, to uint32) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if to == 0 {
		delete(w.blocked, int32(fd))
		return control(w.fd, unix.EPOLL_CTL_DEL, fd, 0, 0)
	}
	op := unix.EPOLL_CTL_MOD
	if from == 0 {
		op = unix.EPOLL_CTL_ADD
	}
	err := control(w.fd, op, fd, to|unix.EPOLLET, int32(fd))
	if err == nil {
		w.blocked[int32(fd)] = s
	}
	return err
}
