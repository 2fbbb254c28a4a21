package cuda

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A param is a kernel's parameter. The driver reads arguments without checking them, and tells
// only their sizes, and only from CUDA 12.4 on. So they are read from the PTX.
type param struct {
	name    string
	kind    string // as in PTX: u32, f64, b64 and so on
	pointer bool   // known to be one; PTX may declare a pointer as a plain 64-bit integer
}

var (
	// Comments, strings, directives, names and numbers, and single marks.
	tokenPattern = regexp.MustCompile(`//[^\n]*|(?s:/\*.*?\*/)|"[^"\n]*"|\.[\w:]+|[\w$%]+|\S`)
	kindPattern  = regexp.MustCompile(`^\.[usfb](32|64)$`)
)

// parseParams returns the parameters of an entry point.
func parseParams(ptx, entry string) ([]param, error) {
	tokens := slices.DeleteFunc(tokenPattern.FindAllString(ptx, -1), func(t string) bool {
		return strings.HasPrefix(t, "//") || strings.HasPrefix(t, "/*")
	})
	for i := 0; i+2 < len(tokens); i++ {
		if tokens[i] != ".entry" || tokens[i+1] != entry {
			continue
		}
		list, rest := []string(nil), tokens[i+2:]
		if rest[0] == "(" {
			list, rest = cut(rest[1:], ")")
		}
		if len(rest) > 0 && rest[0] == ";" {
			continue // a declaration; the definition follows
		}
		body, _ := cut(rest, ".entry")
		body, _ = cut(body, ".func")
		var params []param
		for len(list) > 0 {
			var words []string
			words, list = cut(list, ",")
			kind := slices.IndexFunc(words, kindPattern.MatchString)
			if kind < 0 || slices.Contains(words, "[") {
				return nil, fmt.Errorf("cuda: parameter %d of %q is not a pointer or a 32- or 64-bit number: %q",
					len(params)+1, entry, strings.Join(words, " "))
			}
			name := words[len(words)-1]
			params = append(params, param{name, words[kind][1:], slices.Contains(words, ".ptr") || usedAsPointer(body, name)})
		}
		return params, nil
	}
	return nil, fmt.Errorf("cuda: the PTX has no entry point %q", entry)
}

func cut(tokens []string, separator string) (before, after []string) {
	if i := slices.Index(tokens, separator); i >= 0 {
		return tokens[:i], tokens[i+1:]
	}
	return tokens, nil
}

// usedAsPointer reports whether the first use of a loaded parameter makes a global address of it,
// which is how compilers treat pointers.
func usedAsPointer(body []string, name string) bool {
	register := ""
	for len(body) > 0 {
		var s []string
		s, body = cut(body, ";")
		n := len(s)
		switch {
		case register == "":
			if n >= 8 && slices.Contains(s, "ld") && slices.Equal(s[n-4:], []string{",", "[", name, "]"}) {
				register = s[n-5]
			}
		case slices.Contains(s, register):
			return s[n-1] == register && slices.Contains(s, "cvta") && slices.Contains(s, ".global")
		}
	}
	return false
}

// accepts reports whether p can hold arg. The kinds b32 and b64 are untyped bits. Signs are not
// compared, since compilers declare a C int as u32.
func (p param) accepts(arg any) bool {
	var kinds []string
	switch arg.(type) {
	case *memory:
		return slices.Contains([]string{"u64", "s64", "b64"}, p.kind)
	case int32, uint32:
		kinds = []string{"u32", "s32", "b32"}
	case int64, uint64:
		kinds = []string{"u64", "s64", "b64"}
	case float32:
		kinds = []string{"f32", "b32"}
	case float64:
		kinds = []string{"f64", "b64"}
	}
	return !p.pointer && slices.Contains(kinds, p.kind)
}

func (p param) String() string {
	if p.pointer {
		return "pointer " + p.name
	}
	return p.kind + " " + p.name
}
