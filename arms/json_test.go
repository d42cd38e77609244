package arms

import (
	"encoding/json"
	"testing"
)

func TestPlainJSONReadsAsItWasTyped(t *testing.T) {
	for stored, want := range map[string]string{
		`{ "z": "\u003c/answer\u003e Q\u0026A", "a": 1 }`: `{"z":"</answer> Q&A","a":1}`,
		`[12345678901234567891, 1.0, 2.50, 1e2, 1e999]`:   `[12345678901234567891,1,2.5,100,1e999]`,
		`"a \"1.0\" \\u003c"`:                             `"a \"1.0\" \\u003c"`,
	} {
		if got := PlainJSON(json.RawMessage(stored)); got != want {
			t.Errorf("%s is written %s, want %s", stored, got, want)
		}
	}
}
