package release_test

import (
	"os"
	"testing"

	"github.com/collage/collage/internal/testutil/proctest"
)

func TestATileOfTheFirstReleaseMapsTheSuccessor(t *testing.T) {
	if os.Getenv("CO_TEST_RELEASES") == "" {
		t.Skip("builds earlier releases from the git history; set CO_TEST_RELEASES=1")
	}
	now, old := compile(t, "now", root).program("wall"), compile(t, "first", checkOut(t, releases[0])).program("wall")
	const address = `(tcp://127\.0\.0\.1:\d+)\s`
	app := proctest.StartProgram(t, now, nil, "-role", "app", "-standby", "-layout", "2x1", "-size", "40x30", "-frames", "0", "-grace", "30s")
	first := app.Expect(address)[0]
	standby := proctest.StartProgram(t, now, nil, "-role", "standby", "-co-join", first)
	join := []string{"-role", "tile", "-co-join", first, "-co-join", standby.Expect(address)[0]}
	voter := proctest.StartProgram(t, now, nil, append(join, "-tile", "0")...)
	tile := proctest.StartProgram(t, old, nil, append(join, "-tile", "1")...)
	standby.Expect("stands by")
	app.Expect("2 of 2 tiles")

	app.Kill()
	tile.Expect("master (?:is )?gone.*waiting for the application")
	standby.Expect("takes over")
	standby.Expect("2 of 2 tiles")
	standby.Signal(os.Interrupt)
	standby.Expect("wrote frame")
	for _, p := range []*proctest.Process{standby, voter, tile} {
		p.Succeeds()
	}
}
