package main

import (
	"image"
	"image/draw"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/collage/collage/examples/internal/pictest"
	"github.com/collage/collage/examples/internal/vec"
	"github.com/collage/collage/internal/testutil/proctest"
)

func TestMain(m *testing.M) { proctest.Main(m, main) }

// alone draws a frame in one process, from meshes that were all uploaded just now.
func alone(frames, size int, head Pose) (*image.RGBA, Usage) {
	scene, g := newScene(frames, head), new(gpu)
	for range frames {
		scene.advance(head)
	}
	for nodes := []*Node{scene.Root}; len(nodes) > 0; nodes = append(nodes[1:], nodes[0].Children...) {
		if m := nodes[0].Mesh; m != nil && m.buffer == nil {
			g.upload(m)
		}
	}
	picture := image.NewRGBA(image.Rect(0, 0, len(walls)*size, size))
	for i, w := range walls {
		draw.Draw(picture, image.Rect(i*size, 0, (i+1)*size, size), newScreen(w, size).draw(scene), image.Point{}, draw.Src)
	}
	return picture, g.usage
}

func TestWallsDrawFromChangesWhatOneProcessDoes(t *testing.T) {
	t.Parallel()
	const frames, size = 150, 96
	app := proctest.StartMerged(t, "-frames", strconv.Itoa(frames), "-size", strconv.Itoa(size))
	sample := app.Number(`the last has sample (\d+) `)
	want, usage := alone(frames, size, poseAt(sample))
	for _, w := range walls {
		line := app.Expect(w.name + ` made (\d+) buffers and freed (\d+); .* and (\d+) for edits \(whole meshes: (\d+)\)`)
		number := func(i int) int {
			n, _ := strconv.Atoi(line[i])
			return n
		}
		if made, freed, edited, whole := number(0), number(1), number(2), number(3); made-freed != usage.Made || freed == 0 || edited == 0 || edited > whole/4 {
			t.Errorf("%s has %v, with %d meshes at the end", w.name, line, usage.Made)
		}
	}
	if app.Succeeds(); sample == 0 {
		t.Error("the head has not moved")
	}
	pictest.Equal(t, filepath.Join(app.Dir(), "cave.png"), want)
}

func TestTheLossOfAWallEndsTheRun(t *testing.T) {
	t.Parallel()
	app := proctest.StartMerged(t, "-frames", "3000", "-size", "16")
	front, err := os.FindProcess(app.Number(`front is process (\d+)`))
	if err == nil {
		err = front.Kill()
	}
	if err != nil {
		t.Fatal(err)
	}
	app.Expect(`no picture was written`)
}

// A point in a corner of the CAVE is at the edge of both walls, wherever the eye is.
func TestViewsMeetAtTheCorners(t *testing.T) {
	const size = 300
	for sample := 0; sample < 1000; sample += 100 {
		scene := &Scene{Head: poseAt(sample), Root: new(Node)}
		corner := vec.V{X: 1.5, Y: 1, Z: -1.5}
		behind := corner.Sub(scene.Head.Eye).Scale(3)
		for i, want := range map[int]vec.V{1: {X: size, Y: 200}, 2: {X: 0, Y: 200}} {
			s := newScreen(walls[i], size)
			s.draw(scene)
			got := s.project(point{at: s.turn(behind)}).at
			if got.Z = 0; got.Sub(want).Len() > 0.01 {
				t.Errorf("sample %d: the %s wall has it at %v", sample, s.name, got)
			}
		}
	}
}
