package rawjson

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func FuzzScannerAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		`{"a":[1,-0.5e+3,true,false,null,{}],"b\u0041":"x\n\"\\\/"} `, `"\ud83d\ude00 \ud83d x \ude00"`, `"eight by!eight by\u00e9"`,
		``, `{`, `{"a"}`, `{"a":}`, `{"a":1,}`, `[1,]`, `[01]`, `1.`, `-`, `1e`, `tru`, `{} {}`, `"\x"`, `"\u12g4"`, "\"eight by\tes\"", `"open`, `{"`, "[\x00]",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		s := Scan(data, 10_000)
		value := s.Raw()
		if err := s.Finish(); (err == nil) != json.Valid(data) {
			t.Fatalf("Finish = %v, json.Valid = %t", err, json.Valid(data))
		}
		var want string
		if json.Unmarshal(data, &want) == nil && utf8.Valid(data) && string(Text(value)) != want {
			t.Fatalf("Text = %q, want %q", Text(value), want)
		}
		var object Object
		if s = Scan(data, 10_000); object.Read(&s, nil) == nil && len(object.members) > 0 && !bytes.Equal(object.AppendTo(nil), value) {
			t.Fatalf("with no edit, the object became %s", object.AppendTo(nil))
		}
	})
}

func TestAPassageIsFoundHoweverItIsEscaped(t *testing.T) {
	letters := rapid.SampledFrom([]rune("nu0\\\n\"/é😀"))
	rapid.Check(t, func(t *rapid.T) {
		text, passage := rapid.StringOf(letters).Draw(t, "text"), rapid.StringOfN(letters, 1, 3, -1).Draw(t, "passage")
		literal := []byte(`"`)
		for _, r := range text {
			if rapid.Bool().Draw(t, "plain") {
				literal = append(literal, Escape(string(r))...)
				continue
			}
			for _, unit := range utf16.Encode([]rune{r}) {
				literal = fmt.Appendf(literal, `\u%04X`, unit)
			}
		}
		literal = append(literal, '"')
		if span, found := Find(literal, []byte(passage), nil); found {
			literal = []byte(string(literal[:span.Start]) + "*" + string(literal[span.End:]))
		}
		var got string
		if err := json.Unmarshal(literal, &got); err != nil || got != strings.Replace(text, passage, "*", 1) {
			t.Fatalf("replacing gave %s (%v)", literal, err)
		}
	})
}

func TestMergeFollowsRFC7396(t *testing.T) {
	for _, c := range []struct{ object, patch, want string }{
		{`{"a":"b"}`, `"c"`, `{"a":"c"}`},
		{`{"b":1}`, `[1]`, `{"b":1,"a":[1]}`},
		{`{"a":1, "b":2, "a":3}`, `null`, `{ "b":2}`},
		{`{"a":{"b":"c", "d":1}}`, `{"b":null,"e":2}`, `{"a":{ "d":1,"e":2}}`},
		{`{"a":[1]}`, `{"b":{"c":null}}`, `{"a":{"b":{}}}`},
	} {
		var object Object
		object.readValid([]byte(c.object))
		object.Merge("a", []byte(c.patch))
		if got := object.AppendTo(nil); string(got) != c.want || len(got) > object.Size() {
			t.Errorf("%s with a: %s = %s (Size %d), want %s", c.object, c.patch, got, object.Size(), c.want)
		}
	}
}
