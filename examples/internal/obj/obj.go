// Package obj reads the polygons of Wavefront OBJ files. Materials, texture
// coordinates and the file's own normals are not used.
package obj

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/collage/collage/examples/internal/mesh"
)

// ignored lists the standard's statements that add no polygon.
var ignored = strings.Fields(`o g s mg l p vp vc mtllib usemtl maplib usemap lod bevel c_interp d_interp
	shadow_obj trace_obj ctech stech cstype deg bmat step curv curv2 surf parm trim hole scrv sp end con`)

// extension matches an exporter's own statement, such as vw. Anything else is an error: it may be a
// damaged vertex or face, as "v1.5" is, and to skip a vertex would shift every later index.
var extension = regexp.MustCompile(`^[A-Za-z][A-Za-z_]\w*$|^[A-Za-z]$`)

// Load reads the file at path.
func Load(path string) (*mesh.Mesh, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return Read(f, path)
}

// Read reads one model. Its errors have the form "name:line: cause".
func Read(r io.Reader, name string) (*mesh.Mesh, error) {
	var p parser
	in := newStatements(r)
	for in.next() {
		if err := p.statement(in.line, in.fields[0], in.fields[1:]); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, in.line, err)
		}
	}
	if in.err != nil {
		return nil, fmt.Errorf("%s:%d: %w", name, in.line, in.err)
	}
	if len(p.faces) == 0 && len(p.points) > 0 {
		return nil, fmt.Errorf("%s: it has %d vertices and no faces (\"f\" lines): only surfaces can be shown, so export points or lines as a mesh", name, len(p.points))
	}
	if len(p.faces) == 0 {
		return nil, fmt.Errorf("%s: no faces (\"f\" lines) and no vertices: is it an OBJ file?", name)
	}
	// Indices are checked last, as a face may come before its vertices.
	var triangles [][3]uint32
	for _, f := range p.faces {
		for _, i := range f.corners {
			if int(i) >= len(p.points) {
				return nil, fmt.Errorf("%s:%d: face uses vertex %d, but the file has %d", name, f.line, i+1, len(p.points))
			}
		}
		triangles = triangulate(triangles, p.points, f.corners)
	}
	m, err := mesh.New(p.points, triangles)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return m, nil
}

type parser struct {
	points [][3]float64
	faces  []face
}

type face struct {
	line    int
	corners []uint32
}

func (p *parser) statement(line int, keyword string, args []string) error {
	switch strings.ToLower(keyword) {
	case "v": // a weight or a colour may follow the position
		point, err := numbers("vertex", args, 3, 7)
		p.points = append(p.points, point)
		return err
	case "vn":
		_, err := numbers("normal", args, 3, 3)
		return err
	case "vt":
		_, err := numbers("texture coordinate", args, 1, 3)
		return err
	case "f", "fo":
		return p.face(line, args)
	}
	for _, known := range ignored {
		if strings.EqualFold(keyword, known) {
			return nil
		}
	}
	if _, noVertex := numbers("", args, 3, 7); extension.MatchString(keyword) && (len(keyword) > 1 || noVertex != nil) {
		return nil
	}
	return fmt.Errorf("%.24q is not an OBJ statement", keyword)
}

// numbers checks that args are least to most numbers, and returns the first three.
func numbers(what string, args []string, least, most int) (first [3]float64, err error) {
	for i, arg := range args {
		x, err := strconv.ParseFloat(arg, 64)
		switch {
		case strings.Contains(arg, ","):
			return first, fmt.Errorf("%s has %.24q: write numbers with a decimal point, and spaces between them", what, arg)
		case err != nil || math.IsNaN(x) && what == "vertex" || math.IsInf(x, 0):
			// Exporters write NaN for the normal of a face without area, which does no harm.
			return first, fmt.Errorf("%s has %.24q, which is not a finite number", what, arg)
		case i < len(first):
			first[i] = x
		}
	}
	if len(args) < least {
		return first, fmt.Errorf("%s has %d of the %d numbers it needs", what, len(args), least)
	}
	if len(args) > most {
		return first, fmt.Errorf("%s has %d numbers, and at most %d are allowed", what, len(args), most)
	}
	return first, nil
}

func (p *parser) face(line int, args []string) error {
	if len(args) < 3 || len(args) > maxCorners {
		return fmt.Errorf("face has %d corners, and needs 3 to %d", len(args), maxCorners)
	}
	corners := make([]uint32, len(args))
	for i, arg := range args {
		n, err := corner(arg)
		if err != nil {
			return fmt.Errorf("face corner %.24q: %w", arg, err)
		}
		if n < 0 {
			if n += len(p.points) + 1; n < 1 {
				return fmt.Errorf("face corner %.24q counts back past the %d vertices before it", arg, len(p.points))
			}
		}
		corners[i] = uint32(n - 1)
	}
	p.faces = append(p.faces, face{line, corners})
	return nil
}

var errCorner = errors.New("want whole numbers as v, v/vt, v//vn or v/vt/vn")

// corner returns the vertex number of one corner of a face.
func corner(s string) (int, error) {
	v, rest, _ := strings.Cut(s, "/")
	vt, vn, _ := strings.Cut(rest, "/")
	for _, part := range []string{vt, vn} {
		if part == "" {
			continue
		}
		if _, err := strconv.ParseInt(part, 10, 32); err != nil {
			return 0, errCorner
		}
	}
	n, err := strconv.ParseInt(v, 10, 32)
	if err != nil {
		return 0, errCorner
	}
	if n == 0 {
		return 0, errors.New("vertices are numbered from 1")
	}
	return int(n), nil
}
