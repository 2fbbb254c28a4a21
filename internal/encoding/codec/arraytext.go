package codec

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	layoutWord  = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*`)
	layoutCount = regexp.MustCompile(`^\[\s*([0-9]{1,9})\s*\]`)
)

// String has the form "f32", "[3]u32" or "{Position [3]f32, Weight f64}". An odd name is in Go's quotes.
func (l Layout) String() string {
	if l.kind.scalar() {
		return l.desc[1:]
	}
	if elem, ok := l.Elem(); ok {
		return fmt.Sprintf("[%d]%v", l.length, elem)
	}
	var fields []string
	for _, f := range l.Fields() {
		if f.Name == "" || layoutWord.FindString(f.Name) != f.Name {
			f.Name = strconv.QuoteToASCII(f.Name)
		}
		fields = append(fields, f.Name+" "+f.Layout.String())
	}
	return "{" + strings.Join(fields, ", ") + "}"
}

// ParseLayout reads what String writes.
func ParseLayout(text string) (Layout, error) {
	p := layoutParser{text}
	desc, want := p.layout(nil, 0)
	if p.skip(""); want == "" && p.rest != "" {
		want = "the end"
	}
	if want != "" {
		return Layout{}, fmt.Errorf("layout %.200q: want %s at %.20q", text, want, p.rest)
	}
	s, err := parseShape(desc)
	if err != nil {
		return Layout{}, fmt.Errorf("layout %.200q: an array in it is empty, or it is beyond the limits of an element", text)
	}
	return Layout{s}, nil
}

type layoutParser struct{ rest string }

// skip passes over white space, and over the prefix if that comes next.
func (p *layoutParser) skip(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(strings.TrimSpace(p.rest), prefix)
	return found
}

// layout appends an encoded element type, or says what it wanted.
func (p *layoutParser) layout(b []byte, depth int) (_ []byte, want string) {
	if depth > maxDescDepth {
		return nil, "less nesting"
	}
	if p.skip("{") {
		return p.fields(b, depth)
	}
	if m := layoutCount.FindStringSubmatch(p.rest); m != nil {
		count, _ := strconv.ParseUint(m[1], 10, 64)
		p.skip(m[0])
		return p.layout(appendUint(appendHead(b, wireArray, 2), count), depth+1)
	}
	name := layoutWord.FindString(p.rest)
	if numberShapes[name] == nil {
		return nil, "i8 to i64, u8 to u64, f32, f64, bool, [count] or {"
	}
	p.skip(name)
	return appendString(b, name), ""
}

func (p *layoutParser) fields(b []byte, depth int) (_ []byte, want string) {
	var names []string
	var body []byte
	for more := true; more; more = p.skip(",") {
		p.skip("")
		spelled := layoutWord.FindString(p.rest)
		name := spelled
		if quoted, err := strconv.QuotedPrefix(p.rest); err == nil {
			spelled = quoted
			name, _ = strconv.Unquote(quoted)
		}
		if spelled == "" || slices.Contains(names, name) {
			return nil, "the name of another field"
		}
		p.skip(spelled)
		if body, want = p.layout(appendString(body, name), depth+1); want != "" {
			return nil, want
		}
		names = append(names, name)
	}
	if !p.skip("}") {
		return nil, ", or }"
	}
	return append(appendHead(b, wireMap, len(names)), body...), ""
}
