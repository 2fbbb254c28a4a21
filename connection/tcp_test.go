package connection

import (
	"errors"
	"testing"

	"github.com/collage/collage/internal/transport/secure"
)

// The check runs on what a name resolved to, before the socket connects or binds.
func TestConfineJudgesTheResolvedAddress(t *testing.T) {
	check := confine(Config{})
	for address, want := range map[string]error{
		"127.0.0.1:1": nil,
		"[::1]:1":     nil,
		"192.0.2.1:1": secure.ErrExposed,
		"[::]:1":      secure.ErrExposed,
		":1":          secure.ErrExposed,
	} {
		if err := check("tcp", address, nil); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", address, err, want)
		}
	}
}
