package obj

import (
	"encoding/binary"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"
)

const (
	points = "v 0 0 0\nv 2 0 0\nv 2 1 0\nv 0 1 0\n"
	plain  = points + "f 1 2 3\nf 1 3 4\n"
)

func wide(s string, order binary.AppendByteOrder) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + s)) {
		b = order.AppendUint16(b, unit)
	}
	return string(b)
}

var spellings = map[string]string{
	"BOM":          "\ufeff" + plain,
	"UTF-16LE":     wide(plain, binary.LittleEndian),
	"UTF-16BE":     wide(plain, binary.BigEndian),
	"Latin-1":      "# caf\xe9\no caf\xe9\n" + plain,
	"CRLF":         strings.ReplaceAll(plain, "\n", "\r\n"),
	"CR":           strings.ReplaceAll(plain, "\n", "\r"),
	"no last LF":   strings.TrimSpace(plain),
	"spaces":       "\n  " + strings.ReplaceAll(plain, " ", " \t\u00a0"),
	"capitals":     strings.ToUpper(plain),
	"comments":     "# C:\\models\\\n" + strings.ReplaceAll(plain, "\n", " # note\n"),
	"materials":    "mtllib a b.mtl\ng\nusemtl x\ns off\n" + plain + "l 1 2\n",
	"quad":         points + "f 1 2 3 4\n",
	"negative":     points + "f -4 -3 -2\nf 1 -2 -1\n",
	"slashes":      points + "vt 0 1\nvn 0 0 1\nvn nan nan nan\nf 1/1 2/1 3/1\nf 1//1 3/1/1 4/-1/-1\n",
	"continuation": points + "f 1 \\\r\n 2\\\n3\nf 1 3 4\n",
	"faces first":  "f 1 2 3 4\n" + points,
	"numbers":      "v -0 .0 0. 1\nv +2 0 0 1 0.5 0\nv 0.2E+1 1e0 0\nv 0 1 0\nf 1 2 3 4\n",
}

func TestSpellingsGiveTheSameMesh(t *testing.T) {
	want, err := Read(strings.NewReader(plain), "plain.obj")
	if err != nil {
		t.Fatal(err)
	}
	if v := want.Vertices[2]; !slices.Equal(want.Triangles, [][3]uint32{{0, 1, 2}, {0, 2, 3}}) ||
		v.Position.Y <= 0 || v.Position.X != 2*v.Position.Y || v.Normal.Z < 0.999 {
		t.Fatalf("the rectangle was read as %v", want)
	}
	for name, text := range spellings {
		got, err := Read(iotest.OneByteReader(strings.NewReader(text)), name)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, %v; want %v", name, got, err, want)
		}
	}
}

func TestExportersOwnStatementsAreSkipped(t *testing.T) {
	want, _ := Read(strings.NewReader(plain), "m.obj")
	got, err := Read(strings.NewReader("vw 0 0 0.25 1 0.75\nt crease 2/1/0 0 1 2.5\nMRGB ff0000\n"+plain), "m.obj")
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestDamageNamesFileLineAndCause(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"", "m.obj: no faces"},
		{points, `m.obj: it has 4 vertices and no faces ("f" lines): only surfaces`},
		{"b 1 2 3\n", `m.obj:1: "b" is not an OBJ statement`},
		{"v1 2 3\n", `m.obj:1: "v1" is not an OBJ statement`},
		{"\r\n\r\nv 1 2\r\n", "m.obj:3: vertex has 2 of the 3 numbers"},
		{"v 1 2 3 4 5 6 7 8\n", "m.obj:1: vertex has 8 numbers"},
		{"v 1 2 3v 4 5 6\n", `m.obj:1: vertex has "3v", which is not`},
		{"v 1 nan 3\n", `m.obj:1: vertex has "nan", which is not a finite`},
		{"v 1 1e999 3\n", `m.obj:1: vertex has "1e999"`},
		{"v 0,5 1 1\n", `m.obj:1: vertex has "0,5": write numbers with a decimal point`},
		{points + "f 1 2", "m.obj:5: face has 2 corners"},
		{points + "f" + strings.Repeat(" 1", maxCorners+1), "m.obj:5: face has 4097 corners"},
		{points + "f 0 1 2\n", `m.obj:5: face corner "0": vertices are numbered from 1`},
		{plain + "f 1 \\\n2 5\n", "m.obj:7: face uses vertex 5, but the file has 4"},
		{points + "f 1 2 -5\n", `m.obj:5: face corner "-5" counts back past the 4`},
		{points + "f 1 2 3/x\n", `m.obj:5: face corner "3/x": want whole numbers`},
		{points + "f 1 2 4294967297\n", `m.obj:5: face corner "4294967297"`},
		{points + "f 1 2 3 \\\n", "m.obj:5: the file ends after a backslash"},
		{points + "f 1 1 2\n", "m.obj: no face has an area"},
		{points + "\x00\x00\x00", "m.obj:5: binary data"},
		{"<!DOCTYPE html>\n", `m.obj:1: "<!DOCTYPE" is not an OBJ statement`},
		{"\x1b[2J\n", `m.obj:1: "\x1b[2J" is not`},
		{points + strings.Repeat("x", maxStatement+1), "m.obj:5: statement is longer"},
		{points + strings.Repeat("f 1 2 3 4 5 6 7 \\\n", maxStatement/8), "m.obj:5: statement is longer"},
	} {
		if _, err := Read(strings.NewReader(c.text), "m.obj"); err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%.60q: got %v, want %s", c.text, err, c.want)
		}
	}
}

func TestConcaveFaceKeepsItsNotch(t *testing.T) {
	u := [][3]float64{{0, 0}, {3, 0}, {3, 3}, {2, 3}, {2, 1}, {1, 1}, {1, 3}, {0, 3}}
	for start := range u {
		for _, step := range []int{1, len(u) - 1} {
			var corners []uint32
			for i := range u {
				corners = append(corners, uint32((start+i*step)%len(u)))
			}
			area := 0.0
			for _, tri := range triangulate(nil, u, corners) {
				area += math.Abs(cross(u[tri[0]], u[tri[1]], u[tri[2]])[2]) / 2
			}
			if area != 7 {
				t.Errorf("from corner %d in steps of %d: triangles cover %v, want 7", start, step, area)
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, text := range spellings {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		m, err := Read(strings.NewReader(text), "m.obj")
		if err != nil {
			if !strings.HasPrefix(err.Error(), "m.obj:") {
				t.Fatalf("error does not name the file: %v", err)
			}
			return
		}
		for _, tri := range m.Triangles {
			for _, i := range tri {
				if v := m.Vertices[i]; v.Position.Len() > 1.001 || math.IsNaN(float64(v.Position.Dot(v.Normal))) {
					t.Fatalf("vertex %v cannot be drawn", v)
				}
			}
		}
	})
}
