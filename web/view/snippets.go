package view

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/tailgate-ab/tailgate/api/access"
	"github.com/tailgate-ab/tailgate/arms"
)

// Server is this server, as an app reaches it.
type Server struct {
	URL string
	// TokenVariable holds the token that calls need, if any.
	TokenVariable string
	Providers     arms.Providers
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
	api, headers, system := s.apiOf(e), callHeaders(e), systemPrompt(e, e.Control())
	note := "Tailgate-Unit is who is randomised: send the user's or the conversation's id."
	if s.TokenVariable == access.Admin.Variable() {
		note += " This server has no call token, so the code uses the admin token. Set " + access.Call.Variable() + " on it before you deploy an app."
	}
	python := s.fill(api.python, e, system, s.object(headers, "os.environ[%q]"), `, api_key="unused"`)
	if s.TokenVariable != "" {
		python = "import os\n" + python
	}
	return []Snippet{
		{"Python", note, python},
		{"TypeScript", note, s.fill(api.script, e, system, s.object(headers, "process.env[%q]!"), `, apiKey: "unused"`)},
		{"curl", note, s.call(e, system, headers)},
		s.timings(e),
	}
}

// Preview returns the command that tries one arm.
func (s Server) Preview(e *arms.Experiment, arm *arms.Arm) string {
	name := arm.Name
	if e.App != "" { // the app may have other experiments
		name = e.Name + "=" + name
	}
	return s.call(e, systemPrompt(e, arm), append(callHeaders(e), header{"Tailgate-Preview", name}))
}

// callHeaders returns what a call needs to take part in the experiment.
func callHeaders(e *arms.Experiment) []header {
	headers := []header{{"Tailgate-Unit", "user-123"}}
	if e.Assignment == arms.External {
		headers = append(headers, header{"Tailgate-Arm", e.Control().Name})
	}
	var tags []string
	for _, name := range slices.Sorted(maps.Keys(e.Match.Tags)) {
		tags = append(tags, name+"="+e.Match.Tags[name])
	}
	if len(tags) > 0 {
		headers = append(headers, header{"Tailgate-Tags", strings.Join(tags, ",")})
	}
	return headers
}

// systemPrompt holds the passages that the experiment and the arm look for, so that the call shows the change.
func systemPrompt(e *arms.Experiment, arm *arms.Arm) string {
	prompt := string(e.Match.Prompt)
	if swap := arm.SystemReplace; swap != nil && !strings.Contains(prompt, string(swap.Find)) {
		if prompt != "" {
			prompt += "\n"
		}
		prompt += string(swap.Find)
	}
	return cmp.Or(prompt, "You are a helpful assistant.")
}

// fill puts in the literals. An SDK wants a key even where the provider gets none of the caller's.
func (s Server) fill(code string, e *arms.Experiment, system, headers, unusedKey string) string {
	if s.Providers[e.Provider].ForwardsKey() {
		unusedKey = ""
	}
	return strings.NewReplacer(
		"BASE_URL", quoted(s.BaseURL(e)), "MODEL", quoted(cmp.Or(e.Match.Model, s.apiOf(e).model)),
		"SYSTEM", quoted(system), "HEADERS", headers, ", UNUSED_KEY", unusedKey,
	).Replace(code)
}

// apiOf goes by the provider's name and address. OpenAI's SDK has the version in its base URL, and the others do not.
func (s Server) apiOf(e *arms.Experiment) providerAPI {
	address := strings.TrimSuffix(s.Providers[e.Provider].URL, "/")
	switch hints := strings.ToLower(e.Provider + " " + address); {
	case strings.HasSuffix(address, "/v1") || strings.HasSuffix(address, "/openai"):
	case strings.Contains(hints, "anthropic"):
		return anthropic
	case strings.Contains(hints, "gemini") || strings.Contains(hints, "generativelanguage"):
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
	if s.TokenVariable != "" {
		pairs = append(pairs, quoted(access.TokenHeader)+": "+fmt.Sprintf(variable, s.TokenVariable))
	}
	return "{" + strings.Join(pairs, ", ") + "}"
}

func (s Server) call(e *arms.Experiment, system string, headers []header) string {
	api := s.apiOf(e)
	model := cmp.Or(e.Match.Model, api.model)
	var options []string
	if s.Providers[e.Provider].ForwardsKey() {
		options = append(options, `-H "`+api.key+`"`)
	}
	for _, h := range slices.Concat(api.headers, headers) {
		options = append(options, "-H "+shellQuoted(h.name+": "+h.value))
	}
	return s.curl(s.BaseURL(e)+strings.ReplaceAll(api.path, "MODEL", url.PathEscape(model)), "application/json", s.fill(api.body, e, system, "", ""), options...)
}

func (s Server) timings(e *arms.Experiment) Snippet {
	record := `{"arm": ` + quoted(e.Control().Name) + `, "unit": "user-123", "ending": "ok", "ttft_ms": 420, "total_ms": 2100, "output_tokens": 180`
	if len(e.Match.Tags) > 0 {
		record += `, "tags": ` + arms.PlainJSON(e.Match.Tags)
	}
	record += "}"
	return Snippet{
		"Report timings", "For an app that calls the provider itself: one line for each call. Send those that time out too, with \"ending\": \"timeout\".",
		s.curl(s.URL+"/api/v1/experiments/"+e.Name+"/calls", "application/x-ndjson", record),
	}
}

func (s Server) curl(address, mediaType, body string, options ...string) string {
	if s.TokenVariable != "" {
		options = append(options, `-H "`+access.TokenHeader+": $"+s.TokenVariable+`"`)
	}
	// The body comes on standard input, since a long prompt is too much for one argument.
	lines := slices.Concat([]string{"curl " + shellQuoted(address)}, options, []string{"-H 'Content-Type: " + mediaType + "'", "--data-binary @- <<'JSON'"})
	return strings.Join(lines, " \\\n  ") + "\n" + body + "\nJSON"
}

func quoted(text string) string { return arms.PlainJSON(text) }

func shellQuoted(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
