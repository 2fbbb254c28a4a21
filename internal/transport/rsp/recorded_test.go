package rsp

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	recordedGroup = "239.255.42.43:4243"
	recordedKey   = "2de372116658379b44f7fb611af4cf3ab0e9b6bcbd446671e554f7f46c607fb2"
)

// sameBits makes a member's id and nonces those of the recording.
type sameBits struct{}

func (sameBits) Uint64() uint64 { return 0xa1a1a1a1a1a1a1a1 }

// A playback is a real member that hears the recording.
type playback struct {
	*Member
	t     *testing.T
	now   time.Duration
	lines []string
	key   []byte
	newer bool
}

func (p *playback) unhex(s string) []byte {
	b, err := hex.DecodeString(s)
	if err != nil {
		p.t.Fatal(err)
	}
	return b
}

func (p *playback) sealOf(d []byte) seal {
	s, err := newSeal(p.key, recordedGroup, le.Uint64(d[4:]))
	if err != nil {
		p.t.Fatal(err)
	}
	return s
}

func (p *playback) sealed(d []byte) []byte {
	return p.sealOf(d).close(slices.Grow(slices.Clone(d), 16), 0)
}

func (p *playback) play(lines int) {
	for _, line := range p.lines[:lines] {
		if line[0] == '<' {
			p.expect(regexp.MustCompile("^" + strings.ReplaceAll(line[1:], "?", ".")))
		} else {
			p.hear(strings.Split(line[1:], "|"))
		}
	}
	p.lines = p.lines[lines:]
}

func (p *playback) hear(parts []string) {
	plain, d := p.unhex(parts[0]), p.unhex(parts[0]+parts[1])
	if p.key != nil {
		d = append(d[:headerSize], p.unhex(parts[2])...)
	}
	if got := p.sealed(plain); !bytes.Equal(got, d) {
		p.t.Fatalf("a datagram is sealed as\n%x, and was recorded as\n%x", got, d)
	}
	if p.newer {
		unknown := slices.Clone(plain)
		unknown[2], unknown[12] = 0x70, plain[12]-1 // the recording leaves the odd numbers free
		p.Receive(p.now, p.sealed(unknown))
		if plain[2] != kindData { // whose flags and bytes are all taken
			plain[3] |= 0xfe
			d = p.sealed(append(plain, 0xff, 0xff, 0xff))
		}
	}
	p.Receive(p.now, d)
}

func (p *playback) expect(want *regexp.Regexp) {
	var sent []string
	for range 200 {
		d, _ := p.Poll(p.now)
		if d == nil {
			p.now += time.Millisecond
			continue
		}
		body, _ := p.sealOf(d).open(d)
		got := hex.EncodeToString(d[:headerSize]) + hex.EncodeToString(body)
		if want.MatchString(got) {
			return
		}
		sent = append(sent, got)
	}
	p.t.Fatalf("nothing that the member sent is like\n%v:\n%s", want, strings.Join(sent, "\n"))
}

func TestRecordedDatagrams(t *testing.T) {
	file, err := os.ReadFile("testdata/version1.txt")
	if err != nil {
		t.Fatal(err)
	}
	lines := strings.Fields(regexp.MustCompile(`#.*|\n +| `).ReplaceAllString(string(file), ""))
	for _, name := range []string{"checksummed", "sealed", "checksummed newer", "sealed newer"} {
		t.Run(name, func(t *testing.T) {
			p := &playback{t: t, lines: lines, newer: strings.HasSuffix(name, "newer")}
			if strings.HasPrefix(name, "sealed") {
				p.key = p.unhex(recordedKey)
			}
			p.Member, err = New(0, Config{
				Rand: rand.New(sameBits{}), Group: recordedGroup, Key: p.key, Tag: [16]byte{9}, Name: "new",
				Window: 0x40000, Buffer: 0x80000, FirstOffset: 0x100, FirstNumber: 0x1000,
			})
			if err != nil {
				t.Fatal(err)
			}
			p.play(8)
			p.Write(p.now, []byte("hello"))
			p.EndWrite(p.now)
			p.play(4)
			p.Leave(p.now)
			p.play(len(p.lines))

			e, _ := p.Event()
			if e.Kind != Opened || e.Stream.Name() != "old" || e.Stream.Tag()[0] != 0x0f {
				t.Fatalf("the first event is %+v", e)
			}
			data := make([]byte, 16)
			n, _ := e.Stream.Read(p.now, data)
			if _, err := e.Stream.Read(p.now, data[n:]); string(data[:n]) != "abcdefg" || !errors.Is(err, io.EOF) {
				t.Errorf("the stream has %q, and ends with %v", data[:n], err)
			}
			if dropped := p.Stats(p.now).Dropped; dropped != 0 {
				t.Errorf("%d datagrams were dropped", dropped)
			}
		})
	}
}
