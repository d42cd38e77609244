package dialect

import (
	"strings"
	"testing"
)

func TestEveryDialectReadsTheRequestThatItBuilds(t *testing.T) {
	for _, d := range All() {
		for _, stream := range []bool{false, true} {
			body, err := d.Question("", "Q")
			if err == nil {
				body, err = d.Complete(body, "m", stream)
			}
			address, _, noPath := d.Endpoint("http://127.0.0.1", "m", stream)
			if err != nil || noPath != nil {
				t.Fatal(d, err, noPath)
			}
			path, _, _ := strings.Cut(address, "?")
			r := parse(t, path, string(body))
			if r.Dialect != d || !r.Generation || !r.MayUseServerKey() || r.Model != "m" || r.Stream != stream || r.UserPrompt() != "Q" {
				t.Errorf("%s built %s %s", d, address, body)
			}
		}
	}
}
