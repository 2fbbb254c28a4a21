package codec

import "testing"

// tracked is a Watcher whose Grid is not its first field.
type tracked struct {
	written []Range
	grid    Grid[float32] `collage:"grid"`
}

func (*tracked) Refresh() error          { return nil }
func (*tracked) Accept([]int, int) error { return nil }
func (w *tracked) Written(r []Range)     { w.written = r }

type tensor struct {
	name  string
	state tracked `collage:"watcher"`
}

func TestRolesHoldAtAnyOffset(t *testing.T) {
	type defined tensor
	type value struct {
		defined
		N int
	}
	sent, got := value{N: 1}, value{defined: defined{name: "mine"}}
	sent.state.grid = Grid[float32]{[]int{100}, make([]float32, 100)}
	m := newMaster(t, &sent)
	check(t, decode(m.snapshot(), &got))
	sent.state.grid.Data[7] = 0.1
	m.commit(&got)
	wantEqual(t, got, value{defined{"mine", tracked{[]Range{{7, 8}}, sent.state.grid}}, 1})

	sent.state.grid.Data[9], got.state.grid.Data[8] = 9, 8
	check(t, merge(m.propose(), &got))
	wantEqual(t, got.state.written, []Range{{9, 10}})
	wantEqual(t, got.state.grid.Data[7:10], []float32{0.1, 8, 9})

	sent.state.grid = Grid[float32]{[]int{1, 2}, []float32{1, 2}}
	got.state.grid = Grid[float32]{[]int{101}, make([]float32, 101)}
	check(t, merge(m.propose(), &got))
	wantEqual(t, got.state.grid, sent.state.grid)
}

func TestAShapeAloneGivesNoRole(t *testing.T) {
	_, err := tryEncode(&struct {
		Factory func(string) any
		members Members
	}{})
	wantError(t, err, errEncode, "is not data")
	wantEqual(t, asJSON(t, encode(t, &struct {
		state tracked
		N     int `collage:"members"`
	}{})), `{"N":0}`)
}

func TestBrokenRolesAreRefused(t *testing.T) {
	for want, ptr := range map[string]any{
		"not a codec.Members": &struct {
			members int `collage:"members"`
		}{},
		"lacks the field Factory": &struct {
			members Members `collage:"members"`
		}{},
		"so Extra would be lost": &struct {
			state tracked `collage:"watcher"`
			Extra int
		}{},
		"and has 2": &struct {
			a, b tracked `collage:"watcher"`
		}{},
		"is a codec.Watcher": &struct {
			state Base `collage:"watcher"`
		}{},
		"lacks a codec.Grid": &struct {
			state noGrid `collage:"watcher"`
		}{},
		`can't have the collage tag "grid"`: &tracked{},
	} {
		_, err := tryEncode(ptr)
		wantError(t, err, errEncode, want)
	}
}

type noGrid struct {
	tracked `collage:"grid"`
}
