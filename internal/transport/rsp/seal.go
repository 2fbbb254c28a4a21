package rsp

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"fmt"
	"hash/crc32"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A seal protects the datagrams of one sender. The group's name is part of the key or the
// checksum, so another group's datagrams never open.
type seal struct {
	aead cipher.AEAD // nil without a secret
	seed uint32
}

// newSeal derives the key for one lifetime of a member. Its nonces are its datagram numbers.
func newSeal(key []byte, group string, sender uint64) (seal, error) {
	if len(key) == 0 {
		return seal{seed: crc32.Checksum([]byte(group), castagnoli)}, nil
	}
	own, err := hkdf.Expand(sha256.New, key, fmt.Sprintf("rsp member %016x of %s", sender, group), 32)
	if err != nil {
		return seal{}, err
	}
	block, err := aes.NewCipher(own)
	if err != nil {
		return seal{}, err
	}
	aead, err := cipher.NewGCM(block)
	return seal{aead: aead}, err
}

func (s seal) overhead() int {
	if s.aead == nil {
		return crc32.Size
	}
	return s.aead.Overhead()
}

// nonce is the end of the header, which holds the number.
func nonce(d []byte) []byte { return d[headerSize-12 : headerSize] }

// close seals the datagram b[at:] in place. b must have room for the overhead.
func (s seal) close(b []byte, at int) []byte {
	d := b[at:]
	if s.aead == nil {
		return le.AppendUint32(b, crc32.Update(s.seed, castagnoli, d))
	}
	body := d[headerSize:]
	return b[:at+headerSize+len(s.aead.Seal(body[:0], nonce(d), body, d[:headerSize]))]
}

// open returns the body of d, which it may overwrite.
func (s seal) open(d []byte) ([]byte, bool) {
	end := len(d) - s.overhead()
	if end < headerSize {
		return nil, false
	}
	if s.aead == nil {
		return d[headerSize:end], crc32.Update(s.seed, castagnoli, d[:end]) == le.Uint32(d[end:])
	}
	body, err := s.aead.Open(d[headerSize:headerSize], nonce(d), d[headerSize:], d[:headerSize])
	return body, err == nil
}

// replayWindow is by how many datagrams one may be overtaken.
const replayWindow = 2048

// history tells a sender's new datagram numbers from those that came before.
type history struct {
	highest uint64
	count   uint32 // of numbers admitted
	bits    [replayWindow / 64]uint64
}

// restart treats number and all before it as seen.
func (h *history) restart(number uint64) {
	h.highest = number
	for i := range h.bits {
		h.bits[i] = ^uint64(0)
	}
}

func (h *history) admit(number uint64) bool {
	word, bit := &h.bits[number%replayWindow/64], uint64(1)<<(number%64)
	switch ahead := int64(number - h.highest); {
	case ahead >= replayWindow:
		clear(h.bits[:])
		h.highest = number
	case ahead > 0:
		for h.highest != number {
			h.highest++
			h.bits[h.highest%replayWindow/64] &^= 1 << (h.highest % 64)
		}
	case ahead <= -replayWindow || *word&bit != 0:
		return false
	}
	*word |= bit
	h.count++
	return true
}
