package queue

// A sink takes what the ledger tells one consumer. It must not call the ledger.
type sink interface {
	// reserve asks for room for an item. After a false, the ledger waits for its resume.
	reserve(size int) bool
	// release gives up room that was reserved and is not needed.
	release()
	// deliver uses the room. Deliveries are numbered from 1.
	deliver(number uint64, j *job)
	recall(sent uint64)
	empty(sent, ticket uint64)
}

// A report is a consumer's state, which it sends whenever that changes.
type report struct {
	taken    uint64   // deliveries that it has started or returned
	waiting  int      // calls that wait for an item
	prefetch int      // items that it wants beyond those
	ticket   uint64   // of the newest Pop that had to wait
	recalled bool     // this answers a recall
	returned []uint64 // deliveries that it will not start
}

// An account is what the master knows of one consumer.
type account struct {
	sink     sink
	last     report
	sent     uint64
	held     map[uint64]*job // by delivery
	answered uint64          // the newest ticket that was told "empty"
	recalled bool            // and has not answered
	blocked  bool            // it waits for room on its link
	places   [states]place[account]
}

// A state is a reason for the ledger to look at an account. An account may be in several.
type state int

const (
	waiting     state = iota // a call has no item
	servable                 // that, and its link may have room
	prefetching              // it wants an item that no call waits for, and its link may have room
	unanswered               // a Pop has neither an item nor an "empty"
	recallable               // it has items that no call waits for
	recalling                // its answer to a recall is due
	states
)

// spare is how many unstarted items no call waits for. Below zero, calls wait for items.
func (a *account) spare() int { return int(a.sent-a.last.taken) - a.last.waiting }

func (a *account) states() [states]bool {
	spare := a.spare()
	busy := a.recalled || a.last.recalled // it has taken nothing since it was recalled
	return [states]bool{
		waiting:     spare < 0,
		servable:    spare < 0 && !a.blocked,
		prefetching: spare < a.last.prefetch && !busy && !a.blocked,
		unanswered:  spare < 0 && a.last.ticket > a.answered,
		recallable:  spare > 0 && !a.recalled,
		recalling:   a.recalled,
	}
}
