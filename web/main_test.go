package web_test

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"strings"
	"testing"

	"go.uber.org/goleak"
	"golang.org/x/net/html"

	"github.com/tailgate-ab/tailgate/internal/servertest"
	"github.com/tailgate-ab/tailgate/internal/testenv"
)

type suite struct{ m *testing.M }

func (s suite) Run() int { return testenv.Main(s.m) }

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(suite{m}, goleak.Cleanup(os.Exit))
}

// visitor asks for pages as a browser would, without running them.
type visitor struct {
	t      testing.TB
	server *servertest.Server
	http   *http.Client
}

func visit(t testing.TB, server *servertest.Server) *visitor {
	jar, _ := cookiejar.New(nil)
	v := &visitor{t, server, &http.Client{Jar: jar, Transport: &http.Transport{}}}
	t.Cleanup(v.http.CloseIdleConnections)
	return v
}

// reply is the page at which a request ended up.
type reply struct {
	status  int
	address string
	header  http.Header
	body    string
}

func (v *visitor) get(path string) reply {
	v.t.Helper()
	return v.read(v.http.Get(v.server.URL + path))
}

func (v *visitor) post(path string, fields url.Values) reply {
	v.t.Helper()
	return v.read(v.http.PostForm(v.server.URL+path, fields))
}

func (v *visitor) read(response *http.Response, err error) reply {
	v.t.Helper()
	if err != nil {
		v.t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		v.t.Fatal(err)
	}
	return reply{response.StatusCode, response.Request.URL.RequestURI(), response.Header, string(body)}
}

func (r reply) elements(tag string) (found []*html.Node) {
	root, _ := html.Parse(strings.NewReader(r.body)) // any text is HTML
	for node := range root.Descendants() {
		if node.Type == html.ElementNode && (tag == "*" || node.Data == tag) {
			found = append(found, node)
		}
	}
	return found
}

// text returns what the element with that id says, or "" if there is none.
func (r reply) text(id string) string {
	for _, node := range r.elements("*") {
		if attribute(node, "id") == id {
			return strings.Join(strings.Fields(textOf(node)), " ")
		}
	}
	return ""
}

// link returns the address of the first link with that text.
func (r reply) link(text string) string {
	for _, node := range r.elements("a") {
		if strings.Contains(textOf(node), text) {
			return attribute(node, "href")
		}
	}
	return ""
}

// fields returns what a browser would send from the page's forms.
func (r reply) fields() url.Values {
	values := url.Values{}
	for _, node := range r.elements("*") {
		switch name := attribute(node, "name"); node.Data {
		case "input":
			values.Set(name, attribute(node, "value"))
		case "textarea":
			values.Set(name, strings.ReplaceAll(textOf(node), "\n", "\r\n"))
		case "option":
			if name = attribute(node.Parent, "name"); !values.Has(name) || has(node, "selected") {
				values.Set(name, attribute(node, "value"))
			}
		}
	}
	return values
}

// confirmed is fields, sent by the button that confirms a review.
func (r reply) confirmed() url.Values {
	values := r.fields()
	for _, button := range r.elements("button") {
		if attribute(button, "name") == "confirm" {
			values.Set("confirm", attribute(button, "value"))
		}
	}
	return values
}

func (r reply) want(t testing.TB, status int, id string, phrases ...string) {
	t.Helper()
	text := r.text(id)
	if r.status != status {
		t.Errorf("%s: status = %d, want %d\n%.600s", r.address, r.status, status, r.text("main"))
	}
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%s: #%s lacks %q:\n%.1500s", r.address, id, phrase, text)
		}
	}
}

func attribute(node *html.Node, name string) string {
	for _, a := range node.Attr {
		if a.Key == name {
			return a.Val
		}
	}
	return ""
}

func has(node *html.Node, name string) bool {
	for _, a := range node.Attr {
		if a.Key == name {
			return true
		}
	}
	return false
}

func textOf(node *html.Node) string {
	var text strings.Builder
	for inner := range node.Descendants() {
		if inner.Type == html.TextNode {
			text.WriteString(inner.Data)
		}
	}
	return text.String()
}
