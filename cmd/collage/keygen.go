package main

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/collage/collage/cmd/collage/internal/cli"
)

func init() { commands = append(commands, keygenCommand) }

func keygenCommand(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:     "keygen [FILE]",
		Short:   "Make a secret for a cluster",
		Long:    "Print a random secret, or write it to a new file that only you can read.",
		Example: "  export CO_SECRET=$(collage keygen)\n  collage keygen wall.secret",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			var key [32]byte
			_, _ = rand.Read(key[:]) // it never fails
			secret := hex.EncodeToString(key[:])
			switch {
			case len(args) > 0 && args[0] != "-":
				return writeSecretFile(args[0], secret)
			case a.JSON:
				return cli.WriteJSON(a.Out, map[string]string{"secret": secret}, false)
			}
			_, err := fmt.Fprintln(a.Out, secret)
			return err
		},
	}
}

func writeSecretFile(path, secret string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and may be a cluster's secret: remove it first, or choose another name", path)
	} else if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, secret)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
