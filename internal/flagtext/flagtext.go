// Package flagtext reads the text of flags, and rewords the library's messages for someone who has flags and no Go.
package flagtext

import "strings"

// The prefixes of a node's flags.
const (
	Program = "-co-"
	Command = "--"
)

// Each phrase is one of the library's, and is followed by its rewording, in which % is the prefix.
var phrases = []string{
	"needs a Secret or TLS, or Insecure on", "needs a secret, from %secret-file or CO_SECRET, or %insecure on",
	"see Config.Join", "see %join",
	"an address in Listen", "an address in %listen",
	"goes in Listen", "goes in %listen",
	"add one to Listen", "add one to %listen",
	"Advertise: ", "%advertise: ",
	"a PeerTimeout of", "a %peer-timeout of",
	"as in 5*time.Second", "as in 5s",
	"the Name and Labels", "%name and %labels",
	"Limits.Message", "%max-message",
	"Limits.Backlog", "%max-backlog",
	"; sync to Newest", "",
	"a Graph can't be Writable; send the master a Command instead", "a graph takes no changes from its replicas",
}

// Reword names flags in place of the fields of co.Config.
func Reword(text, prefix string) string {
	text = strings.Replace(text, "value does not fit its type: a Graph", "a Graph", 1) // that error is for errors.Is
	for i := 0; i < len(phrases); i += 2 {
		text = strings.ReplaceAll(text, phrases[i], strings.ReplaceAll(phrases[i+1], "%", prefix))
	}
	return text
}

// Error rewords err, and matches what that matches.
func Error(err error, prefix string) error { return reworded{err, prefix} }

type reworded struct {
	error
	prefix string
}

func (r reworded) Error() string { return Reword(r.error.Error(), r.prefix) }
func (r reworded) Unwrap() error { return r.error }
