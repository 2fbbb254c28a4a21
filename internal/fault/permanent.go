package fault

import (
	"errors"

	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/transport/secure"
)

// Permanent reports whether a failure to connect needs a change of settings, not another try.
func Permanent(err error) bool {
	return errors.Is(err, wire.ErrForeign) || errors.Is(err, secure.ErrRefused) ||
		errors.Is(err, secure.ErrExposed) || errors.Is(err, errors.ErrUnsupported)
}
