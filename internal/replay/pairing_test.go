package replay

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// bodies makes a file of requests from words, each "text" or "id:text".
func bodies(t *testing.T, name, words string) *promptFile {
	t.Helper()
	var file strings.Builder
	for word := range strings.FieldsSeq(words) {
		if id, text, hasID := strings.Cut(word, ":"); hasID {
			fmt.Fprintf(&file, `{"id": %q, "model": "m", "input": %q}`+"\n", id, text)
		} else {
			fmt.Fprintf(&file, `{"model": "m", "input": %q}`+"\n", word)
		}
	}
	return &promptFile{name, read(t, name, file.String())}
}

func TestRequestsArePairedByIDOrElseByLine(t *testing.T) {
	const ten = "1:a 2:b 3:c 4:d 5:e 6:f 7:g 8:h 9:i "
	for name, c := range map[string]struct{ old, today, want string }{
		"by id, in another order":   {"1:a 2:b", "2:B 1:A 3:C", "b>B a>A"},
		"by line":                   {"a b c", "A b C", "a>A b>b c>C"},
		"a line added in between":   {"a b", "a x b", "a>a b>b same"},
		"lines in another order":    {"a b c", "c a", "c>c a>a same"},
		"ids added":                 {"a b", "1:a 2:b", "a>a b>b same"},
		"one question replaced":     {ten + "10:j", ten + "11:k", "i>i same"},
		"changed, and more of them": {"a b", "A B C", `since they hold 3 and 2 prompts that differ: give each request an "id"`},
		"ids made afresh":           {"1:a 2:b", "1:a 3:B", `such as "3" at new.jsonl:2`},
		"an id used twice":          {"1:a 2:b", "1:a 1:b", `new.jsonl:2: the id "1" is also at new.jsonl:1`},
	} {
		prompts, differ, err := bodies(t, "new.jsonl", c.today).paired(map[string]*promptFile{"old": bodies(t, "old.jsonl", c.old)})
		var got []string
		for _, p := range prompts {
			if got = append(got, gjson.GetBytes(p.version("old").Body, "input").Str+">"+gjson.GetBytes(p.Body, "input").Str); gjson.GetBytes(p.Body, "id").Exists() {
				t.Errorf("%s: the id would be sent: %s", name, p.Body)
			}
		}
		if err != nil {
			got = []string{err.Error()}
		} else if !differ {
			got = append(got, "same")
		}
		if text := strings.Join(got, " "); !strings.Contains(text, c.want) || err == nil && !strings.HasSuffix(text, c.want) {
			t.Errorf("%s: got %s", name, text)
		}
	}
}

func TestOnlyAnArmsNameMakesAValueItsOwn(t *testing.T) {
	values := ParsePerArm([]string{"MODE=fast ./app", "b=MODE=slow ./app"}, experimentOf("control", "b"))
	if values.of("control") != "MODE=fast ./app" || values.of("b") != "MODE=slow ./app" {
		t.Error(values)
	}
	if err := (PerArm{"b": "x"}).cover("--exec", []string{"control", "b"}); err == nil || !strings.Contains(err.Error(), "add --exec control=") {
		t.Error(err)
	}
}
