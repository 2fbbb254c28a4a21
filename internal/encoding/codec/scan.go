package codec

import (
	"runtime"
	"sync"
)

const (
	scanPart       = 1024     // pointees that are taken at a time
	perHelper      = 16 << 10 // pointees, below which waking a thread does not pay
	maxScanHelpers = 7

	// near is the most that lookAhead pointees span if they lie in a row, where the processor loads ahead by itself.
	near = 16 << 10
)

// A scanner shares the reading of a large graph among cores. Diff works from the front. Helpers work
// from the back, and only judge, so they run none of the application's code.
type scanner struct {
	mu          sync.Mutex
	idle        sync.Cond // busy has fallen to 0
	pointees    []*pointee
	verdicts    []verdict // for each of them, from back on
	front, back int       // between them is what nobody has taken
	busy        int       // helpers that are reading
	helpers     int
	helpFunc    func() // help, as making that value allocates
}

// scan compares all pointees of the version.
func (d *differ) scan() {
	g := d.graph
	pointees := g.pointees[:g.committed]
	if len(pointees) < perHelper {
		d.scanPart(pointees)
		return
	}
	if g.scanner == nil {
		g.scanner = new(scanner)
		g.scanner.idle.L, g.scanner.helpFunc = &g.scanner.mu, g.scanner.help
	}
	s := g.scanner
	s.start(pointees)
	for part := s.takeFront(); len(part) > 0; part = s.takeFront() {
		d.scanPart(part)
	}
	for i := s.finish(); i < len(pointees); i++ {
		if v := s.verdicts[i]; v != unaltered {
			d.take(pointees[i], v)
		}
	}
}

func (d *differ) scanPart(pointees []*pointee) {
	v := unaltered
	for i, t := range pointees {
		if i%lookAhead == 0 {
			loadAhead(pointees[i:])
		}
		if v = t.judge(v.inBatch()); v != unaltered {
			d.take(t, v)
		}
	}
}

func (v verdict) inBatch() bool { return v != unaltered && v != unknown }

func loadAhead(pointees []*pointee) {
	pointees = pointees[:min(lookAhead, len(pointees))]
	if uintptr(pointees[len(pointees)-1].live)-uintptr(pointees[0].live) <= near {
		return
	}
	var sum byte
	for _, t := range pointees {
		if t.plan != nil {
			sum += t.plan.touch(t.live)
		}
	}
	loaded(sum)
}

func (s *scanner) start(pointees []*pointee) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.verdicts) < len(pointees) || len(s.verdicts) > 4*len(pointees) {
		s.verdicts = make([]verdict, len(pointees)+len(pointees)/4)
	}
	s.pointees, s.front, s.back = pointees, 0, len(pointees)
	for ; s.helpers < min(len(pointees)/perHelper, runtime.GOMAXPROCS(0)-1, maxScanHelpers); s.helpers++ {
		go s.helpFunc()
	}
}

func (s *scanner) takeFront() []*pointee {
	s.mu.Lock()
	defer s.mu.Unlock()
	from := s.front
	s.front = min(from+scanPart, s.back)
	return s.pointees[from:s.front]
}

// finish waits for the helpers that have started, and returns where their share begins.
func (s *scanner) finish() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.busy > 0 {
		s.idle.Wait()
	}
	s.pointees = nil
	return s.back
}

func (s *scanner) help() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.busy++; s.front < s.back; {
		to := s.back
		s.back = max(to-scanPart, s.front)
		part, verdicts, v := s.pointees[s.back:to], s.verdicts[s.back:to], unaltered
		s.mu.Unlock()
		for i, t := range part {
			if i%lookAhead == 0 {
				loadAhead(part[i:])
			}
			v = t.judge(v.inBatch())
			verdicts[i] = v
		}
		s.mu.Lock()
	}
	s.busy, s.helpers = s.busy-1, s.helpers-1
	s.idle.Signal()
}
