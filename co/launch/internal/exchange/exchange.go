// Package exchange joins package launch to package pmix, which a program may leave out.
package exchange

import "context"

// PMIx is nil unless package pmix is imported. Every rank calls it, and gets the text that rank 0 gave.
var PMIx func(ctx context.Context, text string) (string, error)
