package core

// A ring is the subscribers at one stage, in the order that they came to it.
type ring struct{ first *Subscriber }

func (r *ring) empty() bool { return r.first == nil }

func (r *ring) add(s *Subscriber) {
	if r.first == nil {
		r.first, s.before = s, s
	}
	s.before, s.after = r.first.before, r.first
	s.before.after, s.after.before = s, s
}

func (r *ring) remove(s *Subscriber) {
	s.before.after, s.after.before = s.after, s.before
	if s.after == s {
		r.first = nil
	} else if r.first == s {
		r.first = s.after
	}
	s.before, s.after = nil, nil
}

// all yields those that are in the ring now. The one that it has just yielded may be taken out.
func (r *ring) all(yield func(*Subscriber) bool) {
	if r.first == nil {
		return
	}
	for s, last := r.first, r.first.before; ; {
		next := s.after
		if !yield(s) || s == last {
			return
		}
		s = next
	}
}

type feedKey struct {
	peer   Peer
	number uint64
}

// feeds is a list with an index, which is made only once searching would be slow.
type feeds struct {
	list  []*Feed
	index map[feedKey]*Feed
}

func (fs *feeds) find(key feedKey) *Feed {
	if fs.index != nil {
		return fs.index[key]
	}
	for _, f := range fs.list {
		if f.key() == key {
			return f
		}
	}
	return nil
}

func (f *Feed) key() feedKey { return feedKey{f.Peer, f.Number} }

func (fs *feeds) add(f *Feed) {
	const maxUnindexed = 8
	f.index, fs.list = int32(len(fs.list)), append(fs.list, f)
	if fs.index != nil {
		fs.index[f.key()] = f
	} else if len(fs.list) > maxUnindexed {
		fs.index = map[feedKey]*Feed{}
		for _, f := range fs.list {
			fs.index[f.key()] = f
		}
	}
}

func (fs *feeds) remove(f *Feed) {
	delete(fs.index, f.key())
	last := len(fs.list) - 1
	fs.list[f.index], fs.list[last].index = fs.list[last], f.index
	fs.list[last], fs.list = nil, fs.list[:last]
}
