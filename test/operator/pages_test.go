package operator_test

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/collage/collage/internal/testutil/proctest"
)

func startWall(t *testing.T, args ...string) (p *proctest.Process, address string) {
	p = proctest.StartProgram(t, wall, nil, append([]string{"-role=app", "-layout=2x1", "-size=160x120", "-frames=0", "-fps=20", "-out="}, args...)...)
	return p, p.Expect(`application at (\S+)\n`)[0]
}

func startTile(t *testing.T, address string, tile int, name string) *proctest.Process {
	return proctest.StartProgram(t, wall, nil, "-role=tile", fmt.Sprint("-tile=", tile), "-co-join", address, "-co-name", name)
}

// needsFree skips if something else on this host has a page's usual port.
func needsFree(t *testing.T, address string) {
	l, err := net.Listen("tcp", address)
	if err != nil {
		t.Skipf("needs the port: %v", err)
	}
	_ = l.Close()
}

func TestTheMonitorsPage(t *testing.T) {
	needsFree(t, "127.0.0.1:7420")
	app, address := startWall(t)
	long := strings.Repeat("north-projector-", 5) + "<img src=x>-"
	startTile(t, address, 0, long+"left")
	right := startTile(t, address, 1, long+"right")
	startTop := func() (*proctest.Process, string) {
		top := proctest.StartProgram(t, collage, nil, "top", "--web", "--interval=200ms", "--join", address)
		return top, top.Expect(`at (http\S+) `)[0]
	}
	top, url := startTop()
	second, other := startTop()
	if second.Kill(); url != "http://127.0.0.1:7420/" || other == url {
		t.Fatalf("the pages are at %s and %s", url, other)
	}
	p := open(t, url, 660)
	p.await(`$$("#Nodes td:first-child").length === 3 && $("h2").textContent.includes("3 of 3 members")`)
	const whole = `$$("td, .lanes span").every((e) => e.scrollWidth <= e.clientWidth + 1) && !$("img")`
	p.has(whole)

	p.has(`$("#Nodes").scrollWidth > $("#Nodes").clientWidth + 40`)
	p.is(`$("#Nodes").focus(), $("#Nodes").scrollLeft = 40, getSelection().selectAllChildren($$("#Nodes td:first-child")[2]), window.version = $("[data-key=frame] [data-label=Version]").textContent`)
	p.await(`$("[data-key=frame] [data-label=Version]").textContent > Number(version) + 10`)
	p.has(`document.activeElement.id === "Nodes" && $("#Nodes").scrollLeft === 40 && getSelection().toString().endsWith("-right")`)

	p.do(chromedp.EmulateViewport(390, 800))
	p.has(whole + ` && document.documentElement.scrollWidth <= 390 && $$("td").every((e) => e.getBoundingClientRect().right <= 390)`)
	right.Kill()
	p.await(`$("#verdict").className !== "ok" && document.body.innerText.includes("2 of its 3 members. Missing: north")`)
	p.keep("top-narrow")
	p.do(chromedp.EmulateViewport(1200, 800))
	p.keep("top")

	p.do(chromedp.Click("#pause"))
	const paused = `$("#notice").checkVisibility() && /^Paused\. These figures/.test($("#notice").textContent) && getComputedStyle($("main")).opacity < 1`
	p.await(paused)
	p.keep("top-paused")
	top.Kill()
	p.await(`$("#notice").textContent.includes("does not answer")`)
	startTop()
	p.await(paused)
	p.do(chromedp.Click("#pause"))
	p.await(`!$("#notice").checkVisibility()`)

	app.Kill()
	p.await(`$("#verdict").className === "stuck" && document.body.innerText.includes("which no node serves. Missing: app.")`)
	startWall(t, "-co-listen", address, "-co-name", "another", "-layout=1x1")
	p.await(`$("#Nodes").innerText.includes("another") && !$("#Nodes").innerText.includes("gone") && $("h2")?.textContent.includes("2 of 2 members")`)
}

func TestTheWallsPage(t *testing.T) {
	needsFree(t, "127.0.0.1:7421")
	app, address := startWall(t, "-serve")
	url := app.Expect(`watch the wall at (\S+) `)[0]
	second, _ := startWall(t, "-serve")
	other := second.Expect(`watch the wall at (\S+) `)[0]
	if second.Kill(); url != "http://127.0.0.1:7421/" || other == url {
		t.Fatalf("the pages are at %s and %s", url, other)
	}
	p := open(t, url, 1000)
	p.await(`$("#status").textContent === "Waiting for the first frame"`)
	p.has(`$$(".tile").length === 2 && !document.body.innerText.includes("no signal")`)

	left, right := startTile(t, address, 0, "left"), startTile(t, address, 1, "right")
	bright := func(want string) {
		t.Helper()
		p.await(`$$("canvas").map((c) => getComputedStyle(c).opacity == 1 && c.getContext("2d").getImageData(5, 5, 1, 1).data[3] > 0).join() === "` + want + `"`)
	}
	p.await(`$("#status.good")`)
	bright("true,true")
	app.Kill()
	p.await(`$("#status").textContent === "The wall does not answer"`)
	bright("false,false")
	startWall(t, "-serve", "-co-listen", address)
	bright("true,true")

	right.Kill()
	bright("true,false")
	p.keep("wall")
	left.Kill()
	bright("false,false")
	p.await(`$("#status").textContent === "No tile shows the wall" && $("#fps").textContent === "–"`)
}
