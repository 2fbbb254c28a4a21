package object

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/service/directory"
	"github.com/collage/collage/internal/service/replication/core"
)

// An ID names an object. It is new with each Register.
type ID = uuid.UUID

// A Version counts an object's commits.
type Version uint64

const (
	// Head is the master's newest version to Map. To Sync it is all that has arrived, without waiting.
	Head Version = 0
	// First is the version that Register makes.
	First Version = 1
	// Next makes Sync move on by one version, and wait for it. A replica that is slower than
	// its master falls ever further behind that way; Head catches up.
	Next Version = math.MaxUint64 - 0
	// Newest makes Sync ask the master for its newest version, and wait for that.
	Newest Version = math.MaxUint64 - 1
	// Oldest is the oldest version that the master keeps, to Map.
	Oldest Version = math.MaxUint64 - 2
)

func (v Version) isNumber() bool { return core.Version(v).IsNumber() }

var versionNames = map[Version]string{Head: "head", Next: "next", Newest: "newest", Oldest: "oldest"}

// A Ref names an object at a version. It can be a field of another object, a command or a flag.
// Where ID is set, Name is only for messages.
type Ref struct {
	ID      ID
	Name    string
	Version Version
}

// Named refers to the Head of whichever object has that name.
func Named(name string) Ref { return Ref{Name: name} }

// At is r with another version.
func (r Ref) At(v Version) Ref {
	r.Version = v
	return r
}

func (r Ref) key() directory.Key { return directory.Key{ID: r.ID, Name: r.Name} }

// String has the form name#id@version, less the parts that are not set.
// A name that could be taken for more than a name is quoted.
func (r Ref) String() string {
	s := r.Name
	if quoted := strconv.Quote(s); strings.ContainsAny(s, "#@") || len(quoted) != len(s)+2 {
		s = quoted
	}
	if r.ID != uuid.Nil {
		s += "#" + r.ID.String()
	}
	if r.Version == Head {
		return s
	}
	if name, ok := versionNames[r.Version]; ok {
		return s + "@" + name
	}
	return s + "@" + strconv.FormatUint(uint64(r.Version), 10)
}

// Set reads what String writes, which makes *Ref a [flag.Value].
func (r *Ref) Set(text string) error {
	var ref Ref
	rest := ""
	if quoted, err := strconv.QuotedPrefix(text); err == nil && text[0] == '"' {
		ref.Name, _ = strconv.Unquote(quoted)
		rest = text[len(quoted):]
	} else if i := strings.IndexAny(text, "#@"); i >= 0 {
		ref.Name, rest = text[:i], text[i:]
	} else {
		ref.Name = text
	}
	id, version, versioned := strings.Cut(rest, "@")
	var err error
	if id != "" {
		if ref.ID, err = uuid.Parse(id[1:]); err != nil || id[0] != '#' {
			return fmt.Errorf("reference %q: %q is not # and an id", text, id)
		}
	}
	if versioned {
		if ref.Version, err = parseVersion(version); err != nil {
			return fmt.Errorf("reference %q: %q is not a version, as in camera@12", text, version)
		}
	}
	*r = ref
	return nil
}

func parseVersion(text string) (Version, error) {
	for v, name := range versionNames {
		if strings.EqualFold(text, name) {
			return v, nil
		}
	}
	v, err := strconv.ParseUint(text, 10, 64)
	return Version(v), err
}
