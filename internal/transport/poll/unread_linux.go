package poll

func (s *Socket) nudge() {
	if source := s.source.Load(); source != nil {
		source.epoll.poke(source)
	}
}
