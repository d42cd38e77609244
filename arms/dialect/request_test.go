package dialect

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tailgate-ab/tailgate/arms"
)

var paths = map[Dialect]string{
	Chat: "/v1/chat/completions", Completions: "/v1/completions", Responses: "/v1/responses",
	Anthropic: "/v1/messages", Gemini: "/v1beta/models/g:streamGenerateContent",
}

func parse(tb testing.TB, path, body string) *Request {
	tb.Helper()
	request, err := Parse(Recognise("POST", path), []byte(body))
	if err != nil {
		tb.Fatal(err)
	}
	return request
}

func armOf(tb testing.TB, settings string) *arms.Arm {
	tb.Helper()
	arm := new(arms.Arm)
	if err := json.Unmarshal([]byte(settings), arm); err != nil {
		tb.Fatal(err)
	}
	return arm
}

func TestARequestGivesItsModelUserAndPrompts(t *testing.T) {
	type facts struct {
		model, user, system, prompt string
		stream, conversation        bool
	}
	for _, c := range []struct {
		dialect Dialect
		body    string
		want    facts
	}{
		{Chat, `{"model":"m","user":"old","safety_identifier":"u","stream":true,"messages":[{"content":"S","role":"developer"},{"role":"user","content":"Q"}]}`, facts{"m", "u", "S", "Q", true, false}},
		{Chat, `{"user":"u","messages":[{"role":"user","content":"a"},{"role":"assistant"},{"role":"user","content":[{"type":"image_url"},{"text":"Q"}]}]}`, facts{"", "u", "", "Q", false, true}},
		{Chat, `{"model":7,"user":null,"stream":"true","messages":[1,null]}`, facts{}},
		{Completions, `{"model":"m","prompt":["a","b"]}`, facts{"m", "", "", "a\nb", false, false}},
		{Responses, `{"instructions":"S","input":"Q","previous_response_id":"r"}`, facts{"", "", "S", "Q", false, true}},
		{Anthropic, `{"metadata":{"user_id":"\u00e9"},"system":[{"text":"S"}],"messages":[{"role":"user","content":"Q"}]}`, facts{"", "é", "S", "Q", false, false}},
		{Gemini, `{"system_instruction":{"parts":{"text":"S"}},"contents":[{"role":"model","parts":[]},{"parts":[{"text":"Q"}]}]}`, facts{"g", "", "S", "Q", true, true}},
	} {
		r := parse(t, paths[c.dialect], c.body)
		if got := (facts{r.Model, r.User, r.SystemPrompt(), r.UserPrompt(), r.Stream, r.Conversation}); got != c.want {
			t.Errorf("%s\n got %+v\nwant %+v", c.body, got, c.want)
		}
	}
}

func TestAUserThatCannotBeStoredStillMakesItsOwnUnit(t *testing.T) {
	seen := map[string]bool{}
	for _, user := range []string{strings.Repeat("u", 300) + "1", strings.Repeat("u", 300) + "2", `nul\u0000`, "\xff"} {
		unit := parse(t, paths[Chat], `{"user":"`+user+`"}`).User
		if err := arms.CheckUnit(unit); err != nil || seen[unit] {
			t.Errorf("unit %q: repeated %t, %v", unit, seen[unit], err)
		}
		seen[unit] = true
	}
}

func TestABadBodyIsRefusedWithItsPlaceAndNotItsText(t *testing.T) {
	for body, want := range map[string]string{
		``:                                   "is not valid JSON: it ends too early, after 0 bytes",
		`{"a":"secret`:                       "is not valid JSON: it ends too early, after 12 bytes",
		`{"a": secret}`:                      "is not valid JSON: byte 7 is unexpected",
		`["secret"]`:                         "is not a JSON object",
		`{"a":` + strings.Repeat("[", 1<<20): "is nested more than 128 levels deep at byte 133",
		`{` + strings.Repeat(`"a":1,`, 10_000) + `"a":1}`:      "has more than 10000 fields",
		`{"prompt":[` + strings.Repeat(`"",`, 10_000) + `""]}`: "has more than 10000 prompts",
	} {
		if _, err := Parse(routeOf("POST /completions"), []byte(body)); err == nil || err.Error() != "the request body "+want {
			t.Errorf("%.20s: %v, want %s", body, err, want)
		}
	}
}

const (
	swap    = `{"system_replace":{"find":"Be long.","with":"Be \"short\"."}}`
	add     = `{"system_append":"More."}`
	replace = `{"system":"New."}`
	remove  = `{"system":""}`
)

var edits = []struct {
	name            string
	dialect         Dialect
	arm, body, want string
}{
	{"nothing to change", Chat, `{}`, `{ "n" : 1.10 ,"x":"\u00e9\/" }`, `{ "n" : 1.10 ,"x":"\u00e9\/" }`},
	{"model and parameters", Chat, `{"model":"b","params":{"top_p":null,"n":2,"seed":7}}`,
		`{"model": "a", "top_p": 1, "n": 1, "big": 12345678901234567890}`, `{"model": "b", "n": 2, "big": 12345678901234567890,"seed":7}`},
	{"a passage, once, among others", Chat, swap,
		`{"messages":[{"role":"user","content":"Be long."},{"role":"system","content":"\u00e9 Be\u0020long.\nQuote: Be long."}]}`,
		`{"messages":[{"role":"user","content":"Be long."},{"role":"system","content":"\u00e9 Be \"short\".\nQuote: Be long."}]}`},
	{"a passage in a later message", Chat, swap,
		`{"messages":[{"role":"system","content":"A"},{"role":"developer","content":[{"type":"text","text":"Be long."}]}]}`,
		`{"messages":[{"role":"system","content":"A"},{"role":"developer","content":[{"type":"text","text":"Be \"short\"."}]}]}`},
	{"swap and append", Chat, `{"system_replace":{"find":"A","with":"B"},"system_append":"C"}`,
		`{"messages":[{"role":"system","content":"A"}]}`, `{"messages":[{"role":"system","content":"B\n\nC"}]}`},
	{"replace and append", Chat, `{"system":"B","system_append":"C"}`,
		`{"messages":[{"role":"system","content":"A"}]}`, `{"messages":[{"role":"system","content":"B\n\nC"}]}`},
	{"a new message", Chat, add, `{"messages":[{"role":"user"}]}`, `{"messages":[{"role":"system","content":"More."},{"role":"user"}]}`},
	{"a new message in an empty list", Chat, replace, `{"messages":[ ]}`, `{"messages":[{"role":"system","content":"New."} ]}`},
	{"no list to add to", Chat, replace, `{"messages":null}`, `{"messages":null}`},
	{"remove the first message", Chat, remove, `{"messages":[{"role":"system","content":"A"} , {}]}`, `{"messages":[ {}]}`},
	{"remove the last message", Chat, remove, `{"messages":[{}, {"role":"system","content":"A"}]}`, `{"messages":[{}]}`},
	{"a passage in each prompt", Completions, swap, `{"prompt":["Be long.","Be long."]}`, `{"prompt":["Be \"short\".","Be \"short\"."]}`},
	{"text before the prompt", Completions, replace, `{"prompt":"Q"}`, `{"prompt":"New.\n\nQ"}`},
	{"instructions", Responses, add, `{"instructions":"A","input":"Q"}`, `{"instructions":"A\n\nMore.","input":"Q"}`},
	{"new instructions", Responses, replace, `{"instructions":null,"input":"Q"}`, `{"instructions":"New.","input":"Q"}`},
	{"a developer item", Responses, replace, `{"input":[{"role":"developer","content":"A"}]}`, `{"input":[{"role":"developer","content":"New."}]}`},
	{"a new field", Anthropic, add, `{"messages":[]}`, `{"messages":[],"system":"More."}`},
	{"remove the field", Anthropic, remove, `{"system":"A","messages":[]}`, `{"messages":[]}`},
	{"the last block", Anthropic, add, `{"system":[{"text":"A"},{"text":"B"}]}`, `{"system":[{"text":"A"},{"text":"B\n\nMore."}]}`},
	{"several blocks", Anthropic, replace, `{"system":[{"text":"A"},{"text":"B"}]}`, `{"system":"New."}`},
	{"a cache marker survives", Anthropic, replace,
		`{"system":[{"type":"text","text":"A","cache_control":{"type":"ephemeral"}},{"type":"text","text":"B"}]}`,
		`{"system":[{"type":"text","text":"New.","cache_control":{"type":"ephemeral"}}]}`},
	{"a new instruction", Gemini, add, `{"contents":[]}`, `{"contents":[],"systemInstruction":{"parts":[{"text":"More."}]}}`},
	{"several parts", Gemini, replace, `{"system_instruction":{"parts":[{"text":"A"},{"text":"B"}]}}`, `{"system_instruction":{"parts":[{"text":"New."}]}}`},
	{"nested parameters under either spelling", Gemini, `{"params":{"generationConfig":{"maxOutputTokens":9}}}`,
		`{"generation_config":{"topK":1,"max_output_tokens":5}}`, `{"generation_config":{"topK":1,"max_output_tokens":9}}`},
}

func TestAnArmChangesOnlyWhatItSets(t *testing.T) {
	for _, c := range edits {
		edit := parse(t, paths[c.dialect], c.body).Apply(armOf(t, c.arm), nil)
		if got := edit.AppendBody(nil); string(got) != c.want || edit.PassageMissing {
			t.Errorf("%s, %s: passage missing %t\n got %s\nwant %s", c.dialect, c.name, edit.PassageMissing, got, c.want)
		}
	}
}

func TestAModelInThePathIsChangedThere(t *testing.T) {
	for _, c := range []struct{ path, body, model, wantPath, wantBody string }{
		{"/v1beta/models/a:generateContent", `{}`, "models/b", "/v1beta/models/b:generateContent", `{}`},
		{vertex + "/anthropic/models/a:rawPredict", `{}`, "b@1", vertex + "/anthropic/models/b@1:rawPredict", `{}`},
		{"/openai/deployments/a/chat/completions", `{"model":"a"}`, "b/c?", "/openai/deployments/b%2Fc%3F/chat/completions", `{"model":"b/c?"}`},
	} {
		request := parse(t, c.path, c.body)
		edit := request.Apply(&arms.Arm{Model: c.model}, nil)
		if body := edit.AppendBody(nil); request.Model != "a" || edit.Path != c.wantPath || string(body) != c.wantBody {
			t.Errorf("%s: model %q became %s %s", c.path, request.Model, edit.Path, body)
		}
	}
}

func FuzzAnEditKeepsABodyValid(f *testing.F) {
	for _, c := range edits {
		f.Add(c.body)
	}
	var all []*arms.Arm
	for _, settings := range []string{swap, add, replace, remove, `{"model":"m","params":{"a":{"b":null},"messages":null}}`} {
		all = append(all, armOf(f, settings))
	}
	f.Fuzz(func(t *testing.T, body string) {
		for _, path := range paths {
			request, err := Parse(Recognise("POST", path), []byte(body))
			if err != nil {
				return
			}
			for _, arm := range all {
				edit := request.Apply(arm, nil)
				if got := edit.AppendBody(nil); !json.Valid(got) || len(got) > edit.Size() {
					t.Fatalf("%s became %s (Size %d)", path, got, edit.Size())
				}
			}
		}
	})
}

func BenchmarkRewriting200KB(b *testing.B) {
	prompt, _ := json.Marshal(strings.Repeat("Summarize the \"quarterly\" report below in plain words.\n", 3700))
	body := []byte(`{"model":"m","messages":[{"role":"user","content":` + string(prompt) + `}]}`)
	route, arm, out := routeOf("POST /v1/chat/completions"), armOf(b, add), make([]byte, 0, 2*len(body))
	b.SetBytes(int64(len(body)))
	b.ReportAllocs()
	for b.Loop() {
		request, _ := Parse(route, body)
		edit := request.Apply(arm, out)
		edit.AppendBody(out)
	}
}
