package operator_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/collage/collage/internal/testutil/waittest"
)

type page struct {
	t   *testing.T
	ctx context.Context
}

func open(t *testing.T, url string, width int64) page {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(needs(t, "chromium", "chromium")), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.WSURLReadTimeout(time.Minute), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	p := page{t, ctx}
	p.do()
	t.Cleanup(func() {
		if text, err := chromedp.Run(ctx, chromedp.Evaluate[string]("document.body.innerText")); t.Failed() {
			t.Logf("the page shows:\n%s %v", text, err)
		}
	})
	check(t, chromedp.Listen(ctx, func(event any) {
		if thrown, ok := event.(*runtime.EventExceptionThrown); ok {
			t.Errorf("the page has thrown %v", thrown.ExceptionDetails.Exception.Description)
		}
	}))
	p.do(chromedp.EmulateViewport(width, 800), chromedp.Navigate(url))
	return p
}

func (p page) do(actions ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	check(p.t, chromedp.Do(p.ctx, actions...))
}

func (p page) is(condition string) bool {
	p.t.Helper()
	holds, err := chromedp.Run(p.ctx, chromedp.Evaluate[bool](`{ const $ = (s) => document.querySelector(s), $$ = (s) => [...document.querySelectorAll(s)]; Boolean(`+condition+`) }`))
	check(p.t, err)
	return holds
}

func (p page) has(condition string) {
	p.t.Helper()
	if !p.is(condition) {
		p.t.Errorf("this does not hold: %s", condition)
	}
}

func (p page) await(condition string) {
	p.t.Helper()
	waittest.Eventually(p.t, condition, func() bool { return p.is(condition) || p.t.Failed() })
	if p.t.Failed() {
		p.t.FailNow()
	}
}

// drag moves a finger across the page.
func (p page) drag(fromX, fromY, toX, toY float64) {
	touch := func(kind input.DispatchTouchEventType, points ...*input.TouchPoint) {
		_, err := chromedp.Call(p.ctx, input.DispatchTouchEvent, input.DispatchTouchEventParams{Type: kind, TouchPoints: append([]*input.TouchPoint{}, points...)})
		check(p.t, err)
	}
	touch("touchStart", &input.TouchPoint{X: fromX, Y: fromY})
	for part := 0.125; part <= 1; part += 0.125 {
		touch("touchMove", &input.TouchPoint{X: fromX + part*(toX-fromX), Y: fromY + part*(toY-fromY)})
	}
	touch("touchEnd")
}

// keep saves a screenshot in the directory that CO_TEST_SCREENSHOTS names, if any.
func (p page) keep(name string) {
	if dir := os.Getenv("CO_TEST_SCREENSHOTS"); dir != "" {
		picture, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100))
		check(p.t, err)
		check(p.t, os.WriteFile(filepath.Join(dir, name+".png"), picture, 0o600))
	}
}
