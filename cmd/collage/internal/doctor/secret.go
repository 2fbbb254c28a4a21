package doctor

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"unicode/utf8"

	"github.com/collage/collage/internal/transport/secure"
)

const (
	newSecret     = "Make a secret, copy it to each host, and give it with --secret-file or CO_SECRET_FILE."
	secretCommand = "collage keygen cluster.secret"
)

// guessable reports whether too little is left of a secret without its repetitions and its runs such as abcd.
func guessable(secret string) bool {
	const repeat = 4 // so long a repetition is rare in a random secret, even a hexadecimal one
	runes, fresh := []rune(secret), 0
	for i := 0; i < len(runes); i++ {
		n := 0
		for i+n < len(runes) && strings.Contains(string(runes[:i+n]), string(runes[i:i+n+1])) {
			n++
		}
		if n >= repeat {
			i += n - 1
		} else if i == 0 || runes[i] != runes[i-1]+1 {
			fresh++
		}
		if fresh > secure.MinSecret/2 {
			return false
		}
	}
	return true
}

// checkSecret reports whether a node can start with it. That it is missing or wrong shows where it is used.
func (d *doctor) checkSecret() (usable bool) {
	if d.SecretErr != nil {
		d.fault("secret", d.SecretErr.Error(), "Name a file that this user can read and that holds the secret. To make a new one:", secretCommand)
		return false
	}
	if info, err := os.Stat(d.SecretFile); err == nil && info.Mode().IsRegular() && runtime.GOOS != "windows" {
		message := fmt.Sprintf("%s has mode %04o, so ", d.SecretFile, info.Mode().Perm())
		command := "chmod -- 600 " + quote(d.SecretFile)
		if info.Mode()&0o006 != 0 {
			d.fault("secret", message+"it is open to every user of this host", "Close it to others, and replace the secret if any may have read it.", command)
		} else if info.Mode()&0o060 != 0 {
			d.warn("secret", message+"it is open to its group", "Close it, unless the whole group runs the cluster.", command)
		}
	}
	length := utf8.RuneCountInString(d.Secret)
	switch {
	case length == 0 && d.Insecure:
		d.warn("secret", "there is none and --insecure is set, so anyone on the network can join", newSecret, secretCommand)
	case length == 0:
		d.ok("secret", "there is none, so only addresses on this host are allowed")
	case length < secure.MinSecret:
		d.fault("secret", fmt.Sprintf("it is too short: it needs %d random characters", secure.MinSecret), newSecret, secretCommand)
		return false
	case secure.Oddity(d.Secret) != "":
		d.warn("secret", secure.Oddity(d.Secret), "Keep only the secret itself in the file, on all hosts at once: a node with the bare one can't join a node with this.", "")
	case guessable(d.Secret):
		d.warn("secret", "it is long enough, but repeats itself, and so can be guessed", newSecret, secretCommand)
	default:
		d.ok("secret", "it is long enough")
	}
	return true
}
