package co

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/wait"
)

// SetSecret replaces the secret of a node that was started with one. Its links stay up, and no message is delayed
// or lost. For Config.SecretOverlap the node also accepts the previous secret and dials with it, so the nodes can
// change in any order.
//
// A node that has its secret from -co-secret-file does this by itself when the file changes.
func (n *Node) SetSecret(ctx context.Context, secret string) error {
	if err := node.Of(n).SetSecret(ctx, secret); err != nil {
		return fmt.Errorf("set the secret: %w", err)
	}
	return nil
}

// A secretFile is where a flag has read a secret.
type secretFile struct{ path, secret string }

const secretPoll = 500 * time.Millisecond

// follow takes what the file has held at two looks in a row, as an editor may be in the middle of saving.
func (f secretFile) follow(n *node.Node) {
	settled, seen := f.secret, f.secret
	for wait.Sleep(n.Context(), secretPoll) == nil {
		secret, err := readSecret(f.path)
		found := secret
		if err != nil {
			found = "\x00" + err.Error()
		}
		if found == seen && found != settled {
			if settled = found; err == nil {
				err = n.SetSecret(n.Context(), secret)
			}
			if err != nil && n.Context().Err() == nil {
				n.Log().Warn("the secret's file has changed and can't be used, so the old secret stays", "file", f.path, "error", err)
			}
		}
		seen = found
	}
}

// isRegular is false for a pipe, which can be read only once.
func (f secretFile) isRegular() bool {
	info, err := os.Stat(f.path)
	return err == nil && info.Mode().IsRegular()
}

func readSecret(path string) (string, error) {
	const most = 64 << 10
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	b, err := io.ReadAll(io.LimitReader(f, most+1))
	secret := strings.TrimSpace(strings.TrimPrefix(string(b), "\ufeff"))
	switch {
	case err != nil:
		return "", err
	case len(b) > most:
		return "", fmt.Errorf("%s is too large to be a secret", path)
	case secret == "":
		return "", fmt.Errorf("%s is empty", path)
	case strings.HasPrefix(secret, "\xff\xfe"), strings.HasPrefix(secret, "\xfe\xff"):
		return "", fmt.Errorf("%s is in UTF-16; save it as UTF-8", path)
	}
	return secret, nil
}
