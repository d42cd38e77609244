package dialect

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tailgate-ab/tailgate/arms"
)

var pathOf = map[Dialect]string{
	Chat: "/v1/chat/completions", Completions: "/v1/completions", Responses: "/v1/responses",
	Anthropic: "/v1/messages", Gemini: "/v1beta/models/m:generateContent",
}

func requestAt(t *testing.T, path, members string) *Request {
	t.Helper()
	r, err := Parse(Recognise(http.MethodPost, path), []byte("{"+members+"}"))
	if err != nil {
		t.Fatalf("%s: %v", members, err)
	}
	return r
}

// each fills a pattern with each of the words.
func each(pattern, words string) (bodies []string) {
	for word := range strings.FieldsSeq(words) {
		bodies = append(bodies, fmt.Sprintf(pattern, word))
	}
	return bodies
}

// The names are those of the request types in the providers' Go SDKs.
func TestNoRequestThatCouldActOrKeepStateIsCopied(t *testing.T) {
	const tool, field = `"tools":[{"type":%q,"name":"n"}]`, `%q:"x"`
	for d, groups := range map[Dialect][][]string{
		Chat: {
			each(field, "web_search_options search_parameters plugins data_sources id_slot session_id Tools"),
			each(tool, "mcp web_search browser_search code_interpreter builtin_function"),
			each(`"model":%q`, "gpt-4o-search-preview groq/compound sonar-pro openai/gpt-5:online"),
			{
				`"tools":[{"googleSearch":{}}]`, `"tools":["web"]`, `"tools":{"type":"mcp"}`, `"t\u006fols":[{"type":"mcp"}]`,
				`"tools":[{"type":"mcp"}],"tools":[]`, `"tools":[{"type":"mcp","type":"function"}]`, `"tools":[{"type":"function"},{"type":"mcp"}]`,
				`"messages":[{"role":"system","tools":[{"type":"mcp"}]}]`,
			},
		},
		Completions: {each(field, "id_slot tools")},
		Responses: {
			each(field, "previous_response_id conversation prompt background_options"),
			each(tool, "mcp file_search web_search web_search_preview code_interpreter image_generation shell tool_search programmatic_tool_calling"),
			each(`"input":[{"type":%q}]`, "mcp_approval_response item_reference additional_tools tool_search_output program"),
			{
				`"background":true`, `"background":true,"stream":true`, `"tools":[{"type":"namespace","tools":[{"type":"mcp"}]}]`,
				`"input":[{"id":"msg_1"}]`, `"input":[{"type":"reasoning","id":"rs_1","summary":[]}]`,
			},
		},
		Anthropic: {
			each(field, "container mcp_servers thread fallback_credit_token"),
			each(tool, "web_search_20260318 web_fetch_20250910 code_execution_20260521 advisor_20260301 mcp_toolset tool_search_tool_regex_20251119"),
			each(`"messages":[{"role":"user","content":[{"type":%q}]}]`, "container_upload tool_addition server_tool_use mcp_tool_use"),
		},
		Gemini: {
			each(field, "cachedContent cached_content continuationToken outputConfig"),
			each(`"tools":[{"functionDeclarations":[],%q:{}}]`, "googleSearch google_search codeExecution urlContext mcpServers fileSearch googleMaps retrieval"),
		},
	} {
		for _, group := range groups {
			for _, members := range group {
				if requestAt(t, pathOf[d], members).CheckCopy(nil) == nil {
					t.Errorf("%s would copy %s", d, members)
				}
			}
		}
	}
	for _, d := range All() {
		if requestAt(t, pathOf[d], `"a_field_of_next_year":1`).CheckCopy(nil) == nil || requestAt(t, pathOf[d], "").CheckCopy(nil) != nil {
			t.Errorf("%s does not go by a list of what is safe", d)
		}
	}
	for _, path := range []string{"/v1/agents/completions", "/applications/helper/protocols/openai/responses"} {
		if requestAt(t, path, "").CheckCopy(nil) == nil {
			t.Errorf("%s would be copied", path)
		}
	}
}

func TestACopyIsJudgedAsTheArmsWouldChangeIt(t *testing.T) {
	tools := func(value string) *arms.Arm {
		return &arms.Arm{Params: map[string]json.RawMessage{"tools": []byte(value)}}
	}
	plain, searching := requestAt(t, pathOf[Responses], `"input":"Q"`), requestAt(t, pathOf[Responses], `"tools":[{"type":"web_search"}]`)
	if plain.CheckCopy([]*arms.Arm{{}, tools(`[{"type":"mcp"}]`)}) == nil || plain.CheckCopy([]*arms.Arm{{Model: "o3-deep-research"}}) == nil {
		t.Error("an arm's hosted tool would be copied")
	}
	if err := searching.CheckCopy([]*arms.Arm{tools("null")}); err != nil {
		t.Errorf("without the tool: %v", err)
	}
}

func TestConversationsWithTheAppsOwnToolsAreCopied(t *testing.T) {
	for d, members := range map[Dialect]string{
		Chat: `"model":"m","stream":true,"web_search_options":null,"tools":[{"function":{"name":"search","parameters":{"type":"object"}},"type":"function"}],
			"messages":[{"role":"user","content":[{"type":"text","text":"Q"}]},{"role":"assistant","content":null,"tool_calls":[{"id":"c","type":"function"}]},{"role":"tool","content":"R"}]`,
		Completions: `"prompt":["A",[1,2]],"max_tokens":5`,
		Responses: `"background":false,"store":true,"tools":[{"name":"f","type":"function"}],"input":[{"role":"user","content":"Q"},
			{"type":"reasoning","id":"rs_1","encrypted_content":"e"},{"type":"function_call","id":"fc_1","call_id":"c"},{"type":"function_call_output","call_id":"c"}]`,
		Anthropic: `"system":[{"type":"text","text":"S","cache_control":{"type":"ephemeral"}}],"tools":[{"name":"f","input_schema":{}},{"type":"bash_20250124","name":"bash"}],
			"messages":[{"role":"assistant","content":[{"type":"tool_use","id":"t"}]},{"role":"user","content":[{"type":"tool_result","content":[{"type":"text"}]}]}]`,
		Gemini: `"generation_config":{},"tools":[{"function_declarations":[{"name":"f"}]}],"contents":[{"role":"user","parts":[{"text":"Q"}]}]`,
	} {
		if err := requestAt(t, pathOf[d], members).CheckCopy(nil); err != nil {
			t.Errorf("%s: %v", d, err)
		}
	}
}

func TestStoringIsSwitchedOffWhereTheProviderHasIt(t *testing.T) {
	for _, c := range []struct {
		dialect       Dialect
		members, host string
		off           bool
	}{
		{Responses, "", "localhost", true},
		{Chat, "", "api.openai.com", true},
		{Chat, `"store":true`, "example.azure.com", true},
		{Chat, "", "api.mistral.ai", false},
		{Gemini, "", "generativelanguage.googleapis.com", true},
		{Gemini, "", "aiplatform.googleapis.com", false},
		{Anthropic, "", "api.anthropic.com", false},
	} {
		if params := requestAt(t, pathOf[c.dialect], c.members).StoreOff(nil, c.host); (string(params["store"]) == "false") != c.off {
			t.Errorf("%+v: %s", c, params)
		}
	}
}

func TestAPromptMatchesOnlyInTheSystemPromptHoweverItIsEscaped(t *testing.T) {
	for _, c := range []struct {
		dialect Dialect
		members string
		want    bool
	}{
		{Chat, `"messages":[{"role":"developer","content":[{"type":"text","text":"Hi. The caf\u00e9 planner."}]}]`, true},
		{Chat, `"messages":[{"role":"system","content":"S"},{"role":"user","content":"café planner"}]`, false},
		{Responses, `"instructions":"café planner"`, true},
		{Anthropic, `"system":[{"type":"text","text":"S"},{"type":"text","text":"café planner"}]`, true},
		{Gemini, `"system_instruction":{"parts":[{"text":"café planner"}]}`, true},
		{Completions, `"prompt":"café planner"`, true},
	} {
		if got := requestAt(t, pathOf[c.dialect], c.members).Matcher(nil)(arms.Match{Prompt: "café planner"}); got != c.want {
			t.Errorf("%+v", c)
		}
	}
}
