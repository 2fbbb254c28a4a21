package rdma

import (
	"strings"
	"testing"
)

// These are the bytes of version 1. Never change them.
func TestRecordedSetUpAndNotice(t *testing.T) {
	const setUp = "CoRD" + "\x01\x00\x00\x00" + // version
		"\x00\x00\x10\x00" + "\x20\x00\x00\x00" + // ring, depth
		"\x01\x02\x03\x04\x05\x06\x07\x08" + "\x0a\x0b\x0c\x0d" // address, key
	h := hello{sizes{ring: 1 << 20, depth: 32}, 0x0807060504030201, 0x0d0c0b0a}
	if got := string(h.encode()); !strings.HasPrefix(got, setUp) {
		t.Errorf("the set-up record is % x", got)
	}
	for _, newer := range []string{"", "\xff\xff\xff"} {
		if got, err := parseHello([]byte(setUp + newer)); got != h || err != nil {
			t.Errorf("the set-up record reads as %+v, %v", got, err)
		}
	}
	if got := string(refusal(refusedHello)) + string(refusal(refusedResources)); got != "CoRD\x01CoRD\x02" {
		t.Errorf("the refusals are %q", got)
	}

	const recorded = "\x02\x00\x00\x00\x00\x00\x00\x00" + "\x03\x00\x00\x00\x00\x00\x00\x00" + // written, consumed
		"\x04\x00\x00\x00\x00\x00\x00\x00" + "\x01\x00\x00\x00\x00\x00\x00\x00" // heard, flags
	n, sent := notice{written: 2, consumed: 3, heard: 4, last: true}, make([]byte, noticeSize)
	n.encode(sent)
	if got, err := parseNotice([]byte(recorded)); got != n || err != nil || string(sent) != recorded {
		t.Errorf("a notice reads as %+v, %v, and is written as % x", got, err, sent)
	}
}
