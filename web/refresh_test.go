package web_test

import (
	"context"
	"io"
	"net"
	"net/url"
	"slices"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/servertest"
)

// relay passes connections on to a local address, until a test holds them up or cuts them.
type relay struct {
	address string
	hold    sync.RWMutex // locked, it stalls what the clients send

	mu    sync.Mutex
	down  bool
	conns []net.Conn
}

func startRelay(t *testing.T, network, target string) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := &relay{address: listener.Addr().String()}
	t.Cleanup(func() { listener.Close(); r.setDown(true) })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			r.join(client, network, target)
		}
	}()
	return r
}

func (r *relay) join(client net.Conn, network, target string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	server, err := net.Dial(network, target)
	if err != nil {
		client.Close()
		return
	}
	if r.conns = append(r.conns, client, server); r.down {
		client.Close()
	}
	go func() { _, _ = io.Copy(heldWriter{r, server}, client); server.Close() }()
	go func() { _, _ = io.Copy(client, server); client.Close() }()
}

func (r *relay) setDown(down bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.conns {
		conn.Close()
	}
	r.down, r.conns = down, nil
}

type heldWriter struct {
	relay *relay
	to    io.Writer
}

func (w heldWriter) Write(data []byte) (int, error) {
	w.relay.hold.RLock()
	defer w.relay.hold.RUnlock()
	return w.to.Write(data)
}

func (b *browser) signIn(token string) {
	b.t.Helper()
	b.fill("token", token)
	b.press("main button")
}

func (b *browser) forgetSignIn() {
	run(b, chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, network.ClearBrowserCookies, struct{}{})
		return err
	}))
}

func TestARefreshKeepsAChosenOptionAndTabWhenOthersOvertakeThem(t *testing.T) {
	chromium(t)
	server := servertest.Start(t, servertest.Options{})
	put(t, server, withArms("three", 3))
	calls := ladder.of(400).calls(saved(t, server, "three"))
	early := func(c arms.Call) bool { return c.Arm != "model-a" && c.Tags["region"] == "eu" }
	store(t, server, "three", slices.DeleteFunc(slices.Clone(calls), func(c arms.Call) bool { return !early(c) })...)
	b := openBrowser(t, server.URL)
	b.open("/experiments/three")
	b.fill("tag", "region:eu")
	b.click("h1")
	b.click("[name=difference][value=model-b]")
	b.click("[name=curve][value=TTFT]")
	b.click("#distributions .tab:has(:checked) + .panel summary")
	b.expect(`document.querySelector("[name=tag]").selectedIndex === 1`)

	store(t, server, "three", slices.DeleteFunc(calls, early)...)
	b.await("#filters", "region: us")
	b.holds("tag", "region:eu")
	b.expect(`document.querySelector("[name=tag]").options[1].value === "region:us"`)
	b.expect(`document.querySelector("[name=difference]:checked").value === "model-b"`)
	b.expect(`document.querySelector("#distributions .tab:has([value=TTFT]:checked) + .panel details").open`)
}

func TestARefreshKeepsTheOpenTabWhenOneAppearsBeforeIt(t *testing.T) {
	chromium(t)
	server := servertest.Start(t, servertest.Options{})
	e := withArms("three", 3)
	e.Assignment, e.Observational = arms.External, true
	put(t, server, e)
	calls := ladder.of(300).calls(saved(t, server, "three"))
	late := func(c arms.Call) bool { return c.Arm == "model-a" }
	store(t, server, "three", slices.DeleteFunc(slices.Clone(calls), late)...)
	b := openBrowser(t, server.URL)
	b.open("/experiments/three")
	const open = `document.querySelector("[name=reason]:checked").value === "model-b"`
	b.expect(open)
	store(t, server, "three", slices.DeleteFunc(calls, func(c arms.Call) bool { return !late(c) })...)
	b.await("#why .tab", "model-a")
	b.expect(open)
}

func TestAPageSaysWhenAndWhyItIsOutOfDate(t *testing.T) {
	chromium(t)
	server := servertest.Start(t, servertest.Options{Config: supportBot, Env: tokens})
	address, _ := url.Parse(server.URL)
	link := startRelay(t, "tcp", address.Host)
	b := openBrowser(t, "http://"+link.address)
	b.refusalsExpected.Store(true)
	b.open("/experiments/support-bot")
	b.signIn(readToken)
	const running = `document.querySelector(".state").checkVisibility()`

	func() {
		link.hold.Lock()
		defer link.hold.Unlock()
		b.await("#stale", "slow to answer")
		ladder.of(5).send(t, server, "support-bot")
	}()
	b.await("#verdict", "calls in phase 1")
	b.expect(`document.querySelector("#stale").hidden && ` + running)

	evaluate[bool](b, `getSelection().selectAllChildren(document.querySelector("h1")), true`)
	b.await("#stale", "text is selected")
	evaluate[bool](b, `getSelection().empty(), true`)

	if err := server.Client.Delete(t.Context(), "support-bot"); err != nil {
		t.Fatal(err)
	}
	b.await("#stale", "has been deleted")
	b.expect("!" + running)
	b.forgetSignIn()
	b.await("#stale", "signed out")
	b.expect("!" + running)
}
