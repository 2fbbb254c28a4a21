package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/collage/collage/examples/internal/child"
)

const maxHints = 8

var plainWord = regexp.MustCompile(`^[\w./:@+,=-]+$`)

// commandLine is this program with these arguments, for a POSIX shell in any directory.
func commandLine(args []string) string {
	program, err := os.Executable()
	if err != nil {
		program = os.Args[0]
	}
	words := slices.DeleteFunc(append([]string{program}, args...), func(word string) bool {
		return word == "-child" || strings.HasPrefix(word, "-co-advertise=")
	})
	for i, word := range words {
		if !plainWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

func tileArgs(o *options, tile int, address string) []string {
	return append([]string{"-role", "tile", "-tile", strconv.Itoa(tile)}, child.NodeArgs(o.flags, address, "multicast", "voters")...)
}

// secretHint is for a secret that no command line can give.
func (o *options) secretHint() string {
	if o.node.Secret != "" && child.SecretFile(o.flags) == "" {
		return ", with the same CO_SECRET"
	}
	return ""
}

func printTileCommands(o *options, address string) {
	fmt.Printf("waiting for tiles 0 to %d; start them like this%s:\n", o.layout.tiles()-1, o.secretHint())
	for tile := range min(o.layout.tiles(), maxHints) {
		fmt.Printf("  %s\n", commandLine(tileArgs(o, tile, address)))
	}
}
