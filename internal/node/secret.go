package node

import (
	"context"
	"errors"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/transport/secure"
)

// Secret is the present one, or empty.
func (n *Node) Secret() string {
	if n.keyring == nil {
		return ""
	}
	return n.keyring.Secret()
}

// SetSecret leaves the links as they are. Its groups are joined anew, and their peers get unicast until they have the secret too.
func (n *Node) SetSecret(ctx context.Context, secret string) error {
	switch err := secure.Check(secret, nil); {
	case n.keyring == nil:
		return errors.New("the node was started without a secret")
	case secret == "":
		return errors.New("the secret is empty")
	case err != nil:
		return err
	case n.ctx.Err() != nil:
		return ErrClosed
	}
	ctx, cancel := n.bound(ctx)
	defer cancel()
	replaced, err := n.keyring.Replace(secret, n.cfg.SecretOverlap)
	if replaced {
		n.log.Info("the secret is replaced", "former accepted for", n.cfg.SecretOverlap)
	}
	return errors.Join(err, n.fanout.SetSecret(ctx, n.Secret))
}

func (n *Node) dialConnection(ctx context.Context, d connection.Description) (connection.Connection, error) {
	return connection.Dial(secure.WithKeyring(ctx, n.keyring), d.String(), n.cfg.Connection)
}

func (n *Node) bind(ctx context.Context, d connection.Description) (connection.Listener, error) {
	return connection.Listen(secure.WithKeyring(ctx, n.keyring), d.String(), n.cfg.Connection)
}
