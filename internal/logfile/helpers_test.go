package logfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/tailgate-ab/tailgate/arms"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func tryFiles(t *testing.T, o Options, files ...string) (calls []arms.Call, contents *Contents, err error) {
	t.Helper()
	contents, err = Read(t.Context(), files, &o, func(c *arms.Call) error {
		calls = append(calls, *c)
		return nil
	})
	return calls, contents, err
}

func readFiles(t *testing.T, o Options, files ...string) ([]arms.Call, *Contents) {
	t.Helper()
	calls, contents, err := tryFiles(t, o, files...)
	if err != nil {
		t.Fatal(err)
	}
	return calls, contents
}

func readText(t *testing.T, o Options, text string) ([]arms.Call, *Contents) {
	t.Helper()
	o.Stdin = strings.NewReader(text)
	return readFiles(t, o, "-")
}

func wantRefusal(t *testing.T, o Options, text string, parts ...string) {
	t.Helper()
	o.Stdin = strings.NewReader(text)
	calls, _, err := tryFiles(t, o, "-")
	if err == nil {
		t.Fatalf("read %+v, want an error with %q", calls, parts)
	}
	wantParts(t, err.Error(), parts...)
}

func wantParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func save(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

// brief gives each call as "arm ending ttft total", with "null" for an unknown time.
func brief(calls []arms.Call) string {
	var all []string
	for i := range calls {
		c := &calls[i]
		all = append(all, strings.Join([]string{c.Arm, string(c.Ending), text(c.TTFT), text(c.Total)}, " "))
	}
	return strings.Join(all, "; ")
}

func text(ms arms.Maybe[float64]) string {
	written, _ := ms.MarshalJSON()
	return string(written)
}

func wantCalls(t *testing.T, calls []arms.Call, want string) {
	t.Helper()
	if got := brief(calls); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
