package web_test

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/inspector"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/tailgate-ab/tailgate/internal/servertest"
)

// patience is generous, since a loaded machine can take long over a page.
const patience = 3 * time.Minute

// browser is a tab of a real Chromium. Its test fails on any error in the
// console, and on any request that leaves the origin.
type browser struct {
	t      *testing.T
	ctx    context.Context
	origin string

	mu     sync.Mutex
	faults []string
	// refusalsExpected excuses the console's complaints about a status or a connection.
	refusalsExpected atomic.Bool
}

// missing skips a test for want of a tool, except where the tools are promised.
func missing(t *testing.T, what string) {
	t.Helper()
	if os.Getenv("TAILGATE_REQUIRE_BROWSER") != "" {
		t.Fatal(what + ", and TAILGATE_REQUIRE_BROWSER is set")
	}
	t.Skip(what)
}

func chromium(t *testing.T) string {
	t.Helper()
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	missing(t, "there is no chromium on PATH to test the pages in")
	return ""
}

func openBrowser(t *testing.T, origin string) *browser {
	t.Helper()
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(chromium(t)), chromedp.DisableGPU, chromedp.WSURLReadTimeout(patience), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("disable-lcd-text", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)
	b := &browser{t: t, origin: origin}
	process, stop := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	b.ctx, _ = chromedp.NewContext(process, chromedp.WithListener(b.watch))
	t.Cleanup(func() {
		_ = chromedp.Cancel(b.ctx)
		stop()
		b.mu.Lock()
		defer b.mu.Unlock()
		for _, fault := range b.faults {
			t.Error(fault)
		}
	})
	if err := chromedp.Do(b.ctx); err != nil {
		t.Fatal(err)
	}
	b.look(desktop, "light")
	return b
}

func (b *browser) watch(event any) {
	var fault string
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		fault = "exception: " + e.ExceptionDetails.Text + " " + cmp.Or(e.ExceptionDetails.Exception, &runtime.RemoteObject{}).Description
	case *inspector.EventTargetCrashed:
		fault = "the tab crashed"
	case *runtime.EventConsoleAPICalled:
		fault = fmt.Sprintf("console.%s was called", e.Type)
	case *log.EventEntryAdded:
		if e.Entry.Level == "error" && (e.Entry.Source != "network" || !b.refusalsExpected.Load()) {
			fault = "console: " + e.Entry.Text + " " + e.Entry.URL
		}
	case *network.EventRequestWillBeSent:
		if !strings.HasPrefix(e.Request.URL, b.origin) && !strings.HasPrefix(e.Request.URL, "data:") {
			fault = "request to " + e.Request.URL
		}
	}
	if fault != "" {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.faults = append(b.faults, fault)
	}
}

func run[T any](b *browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		ctx, cancel := context.WithTimeout(b.ctx, 5*time.Second)
		defer cancel()
		page, _ := chromedp.Run(ctx, chromedp.Evaluate[string](`location.href + "\n" + document.body.innerText`))
		b.t.Fatalf("%v, at %.1500s", err, page)
	}
	return result
}

const desktop, phone = 1280, 390

func (b *browser) look(width int64, scheme string) {
	b.t.Helper()
	run(b, chromedp.Steps(chromedp.EmulateViewport(width, 900), chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
		_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
		return err
	})))
}

func (b *browser) open(path string) {
	b.t.Helper()
	run(b, chromedp.Navigate(b.origin+path))
}

func (b *browser) click(selector string) {
	b.t.Helper()
	run(b, chromedp.Click(chromedp.CSS(selector)))
}

// follow does something that loads another page, and waits for that page.
func (b *browser) follow(action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	run(b, func(ctx context.Context, _ *chromedp.Target) (*network.Response, error) {
		return chromedp.RunResponse(ctx, action)
	})
}

func (b *browser) press(selector string) {
	b.t.Helper()
	b.follow(chromedp.Click(chromedp.CSS(selector)))
}

func field(name string) string {
	return fmt.Sprintf("main :is(dialog[open], form:not(dialog *)) [name=%q]", name)
}

func (b *browser) fill(name, value string) {
	b.t.Helper()
	evaluate[bool](b, `((control) => {
		control.value = `+jsonText(value)+`;
		return control.dispatchEvent(new Event("input", {bubbles: true}));
	})(document.querySelector(`+strconv.Quote(field(name))+`))`)
}

// holds checks the value of a field.
func (b *browser) holds(name, want string) {
	b.t.Helper()
	if got := evaluate[string](b, "document.querySelector("+strconv.Quote(field(name))+").value"); got != want {
		b.t.Errorf("%s holds %q, want %q", name, got, want)
	}
}

// back goes back, to a page that may come from the browser's cache and so fire no load event.
func (b *browser) back(address string) {
	b.t.Helper()
	evaluate[bool](b, "setTimeout(() => history.back()), true")
	servertest.Eventually(b.t, "the browser is back at "+address, func() bool {
		return b.isTrue(`document.readyState + location.pathname + location.search === ` + strconv.Quote("complete"+address))
	})
}

func evaluate[T any](b *browser, script string) T {
	b.t.Helper()
	return run(b, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
}

// await waits until the element shows the text.
func (b *browser) await(selector, text string) {
	b.t.Helper()
	shown := evaluate[string](b, `new Promise((done) => {
		const until = Date.now() + 120000;
		(function look() {
			const element = document.querySelector(`+strconv.Quote(selector)+`);
			const shown = element?.checkVisibility() ? element.innerText : "";
			if (shown.includes(`+strconv.Quote(text)+`) || Date.now() > until) done(shown);
			else setTimeout(look, 50);
		})();
	})`)
	if !strings.Contains(shown, text) {
		b.t.Fatalf("%s lacks %q:\n%s", selector, text, shown)
	}
}

// expect checks that a condition holds on the page.
func (b *browser) expect(condition string) {
	b.t.Helper()
	if !evaluate[bool](b, "Boolean("+condition+")") {
		b.t.Errorf("false: %s", condition)
	}
}
