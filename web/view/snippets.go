package view

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/tailgate-ab/tailgate/api/access"
	"github.com/tailgate-ab/tailgate/arms"
)

// Server is this server, as an app reaches it.
type Server struct {
	URL        string
	NeedsToken bool
	Providers  arms.Providers
}

// Snippet is code to copy.
type Snippet struct{ Title, Note, Code string }

// Example is the experiment that the empty list shows a first call for.
func Example() *arms.Experiment {
	return &arms.Experiment{Name: "my-experiment", Provider: "openai", Arms: []arms.Arm{{Name: "control"}, {Name: "variant"}}}
}

// BaseURL is what an SDK's base URL becomes. It is empty if calls cannot be proxied.
func (s Server) BaseURL(e *arms.Experiment) string {
	if e.Provider == "" {
		return ""
	}
	return s.URL + "/x/" + e.AppName()
}

// Snippets shows the ways to send the experiment its calls, the likeliest first.
func (s Server) Snippets(e *arms.Experiment) []Snippet {
	if e.Provider == "" {
		return []Snippet{s.timings(e)}
	}
	api := s.apiOf(e)
	headers := []header{{"Tailgate-Unit", "user-123"}}
	if e.Assignment == arms.External {
		headers = append(headers, header{"Tailgate-Arm", e.Control().Name})
	}
	preview := append(slices.Clip(headers), header{"Tailgate-Preview", e.Arms[len(e.Arms)-1].Name})
	const unitNote = "Tailgate-Unit is who is randomised: send the user's or the conversation's id."
	snippets := []Snippet{
		{"Python", unitNote, s.fill(api.python, e, s.object(headers, "os.environ[%q]"))},
		{"TypeScript", unitNote, s.fill(api.script, e, s.object(headers, "process.env[%q]!"))},
		{"curl", unitNote, s.call(e, api, headers)},
		{"Preview an arm", "A preview gets the arm that it names, and stays out of the report.", s.call(e, api, preview)},
		s.timings(e),
	}
	if s.NeedsToken {
		snippets[0].Code = "import os\n" + snippets[0].Code
	}
	return snippets
}

// longestPassage is the longest passage that a snippet quotes.
const longestPassage = 500

// fill gives the call a system prompt that holds the passage that the last arm
// changes, so that a preview of it shows the change.
func (s Server) fill(code string, e *arms.Experiment, headers string) string {
	system := "You are a helpful assistant."
	if swap := e.Arms[len(e.Arms)-1].SystemReplace; swap != nil && len(swap.Find) <= longestPassage {
		system = string(swap.Find)
	}
	return strings.NewReplacer(
		"BASE_URL", quoted(s.BaseURL(e)), "MODEL", quoted(cmp.Or(e.Match.Model, s.apiOf(e).model)), "SYSTEM", quoted(system), "HEADERS", headers,
	).Replace(code)
}

func (s Server) apiOf(e *arms.Experiment) providerAPI {
	switch address := s.Providers[e.Provider].URL; {
	case strings.Contains(address, "anthropic.com"):
		return anthropic
	case strings.Contains(address, "generativelanguage") && !strings.Contains(address, "openai"):
		return gemini
	}
	return openAI
}

type header struct{ name, value string }

// object writes the headers as a literal that Python and JavaScript both read.
func (s Server) object(headers []header, variable string) string {
	var pairs []string
	for _, h := range headers {
		pairs = append(pairs, quoted(h.name)+": "+quoted(h.value))
	}
	if s.NeedsToken {
		pairs = append(pairs, quoted(access.TokenHeader)+": "+fmt.Sprintf(variable, access.Call.Variable()))
	}
	return "{" + strings.Join(pairs, ", ") + "}"
}

func (s Server) call(e *arms.Experiment, api providerAPI, headers []header) string {
	model := cmp.Or(e.Match.Model, api.model)
	var options []string
	if s.Providers[e.Provider].ForwardsKey() {
		options = append(options, `-H "`+api.key+`"`)
	}
	for _, h := range slices.Concat(api.headers, headers) {
		options = append(options, "-H "+shellQuoted(h.name+": "+h.value))
	}
	return s.curl(s.BaseURL(e)+strings.ReplaceAll(api.path, "MODEL", url.PathEscape(model)), "application/json", s.fill(api.body, e, ""), options...)
}

func (s Server) timings(e *arms.Experiment) Snippet {
	record := `{"arm": ` + quoted(e.Control().Name) + `, "unit": "user-123", "ending": "ok", "ttft_ms": 420, "total_ms": 2100, "output_tokens": 180}`
	return Snippet{
		"Report timings", "For an app that calls the provider itself: one line for each call. Send those that time out too, with \"ending\": \"timeout\".",
		s.curl(s.URL+"/api/v1/experiments/"+e.Name+"/calls", "application/x-ndjson", record),
	}
}

func (s Server) curl(address, mediaType, body string, options ...string) string {
	if s.NeedsToken {
		options = append(options, `-H "`+access.TokenHeader+": $"+access.Call.Variable()+`"`)
	}
	lines := slices.Concat([]string{"curl " + shellQuoted(address)}, options, []string{"-H 'Content-Type: " + mediaType + "'", "-d " + shellQuoted(body)})
	return strings.Join(lines, " \\\n  ")
}

func quoted(text string) string {
	data, _ := json.Marshal(text) // a string always encodes
	return string(data)
}

func shellQuoted(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
