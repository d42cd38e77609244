package dialect

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect/internal/rawjson"
)

// harmless lists what an API's request may hold if it is to be sent twice. What
// is not listed might act or keep state at the provider, so a field or tool that
// a provider adds later is not copied until it is known.
type harmless struct {
	fields names
	// tools are the types of those that the app runs itself. One with no type may hold only bareTool.
	tools, bareTool names
	// content are the types of a conversation's items and of their parts.
	content names
	// stores reports whether the provider at a host may keep a request that does not ask it to.
	stores func(host string) bool
}

// names is a set of names, without their versions: bash stands for bash_20250124.
type names map[string]bool

func namesOf(list string) names {
	set := names{}
	for name := range strings.FieldsSeq(list) {
		set[name] = true
	}
	return set
}

func (n names) has(name []byte) bool {
	const version = len("_20250124")
	stem := len(name) - version
	return n[string(name)] || stem > 0 && strings.Trim(string(name[stem:]), "0123456789") == "_" && n[string(name[:stem])]
}

// sampling is what OpenAI's APIs share, and what servers of open models add to them.
const sampling = `model stream stream_options store user safety_identifier metadata service_tier moderation
	temperature top_p top_k min_p typical_p seed random_seed n stop logit_bias logprobs top_logprobs max_tokens min_tokens ignore_eos
	frequency_penalty presence_penalty repetition_penalty repeat_penalty prompt_cache_key prompt_cache_retention prompt_cache_options
	cache_prompt cache_salt skip_special_tokens stop_token_ids grammar json_schema structured_outputs response_format `

var harmlessIn = map[Dialect]harmless{
	Chat: {
		fields: namesOf(sampling + `messages max_completion_tokens tools tool_choice parallel_tool_calls functions function_call
			audio modalities prediction verbosity reasoning reasoning_effort reasoning_format include_reasoning thinking enable_thinking
			chat_template_kwargs provider usage`),
		tools:   namesOf(`function custom`),
		content: namesOf(`text refusal thinking image_url input_audio audio_url video_url file`),
		// Other servers may refuse the field.
		stores: func(host string) bool { return host == "api.openai.com" },
	},
	Completions: {fields: namesOf(sampling + `prompt suffix echo best_of`)},
	Responses: {
		fields: namesOf(sampling + `input instructions max_output_tokens max_tool_calls tools tool_choice parallel_tool_calls
			reasoning text include truncation context_management`),
		tools: namesOf(`function custom namespace computer computer_use_preview local_shell apply_patch`),
		content: namesOf(`message input_text input_image input_file input_audio output_text refusal reasoning reasoning_text compaction
			configuration_update function_call function_call_output custom_tool_call custom_tool_call_output computer_call
			computer_call_output local_shell_call local_shell_call_output apply_patch_call apply_patch_call_output`),
		stores: func(string) bool { return true },
	},
	Anthropic: {
		fields: namesOf(`model messages system max_tokens stream metadata temperature top_p top_k stop_sequences thinking tools tool_choice
			output_config output_format cache_control context_management service_tier speed inference_geo anthropic_version`),
		tools:    namesOf(`custom bash text_editor computer memory`),
		bareTool: namesOf(`name description input_schema input_examples cache_control strict defer_loading eager_input_streaming`),
		content:  namesOf(`text image document search_result thinking redacted_thinking tool_use tool_result compaction`),
	},
	Gemini: {
		// Not cachedContent, which may hold tools.
		fields: namesOf(`model contents tools labels store systemInstruction system_instruction generationConfig generation_config
			safetySettings safety_settings toolConfig tool_config serviceTier service_tier`),
		bareTool: namesOf(`functionDeclarations function_declarations`),
		// Vertex does not have the field.
		stores: func(host string) bool { return host == "generativelanguage.googleapis.com" },
	},
}

// actingModels are known to search, browse or run code without being given a tool.
var actingModels = regexp.MustCompile(`(?i)search|compound|sonar|:online|@preset/`)

// CheckCopy returns what, in the request as the arms would change it, is not known to be safe to send twice.
func (r *Request) CheckCopy(changes []*arms.Arm) error {
	known, object := harmlessIn[r.Dialect], r.withParams(changes)
	models := r.Model + " " + string(rawjson.Text(object.Get("model")))
	for _, arm := range changes {
		models += " " + arm.Model
	}
	switch {
	case !r.MayUseServerKey(): // a plain generation's path, and not that of a hosted agent
		return unknown("path", []byte(r.path))
	case actingModels.MatchString(models):
		return unknown("model", []byte(actingModels.FindString(models)))
	}
	var err error
	for name, value := range object.All {
		s := rawjson.Within(value, rawjson.Span{End: len(value)})
		switch {
		case rawjson.IsNull(value), string(name) == "background" && string(value) == "false":
		case !known.fields[string(name)]:
			return unknown("field", name)
		case string(name) == "tools":
			err = cmp.Or(err, known.checkTools(&s))
		case string(name) == r.api.turns:
			err = cmp.Or(err, known.checkContent(&s))
		}
	}
	return err
}

func (h *harmless) checkTools(s *rawjson.Scanner) (err error) {
	for range s.Each {
		typed, ifBare := false, error(nil)
		if s.Peek() != '{' {
			err = cmp.Or(err, unknown("tool", s.Text()))
			continue
		}
		for name := range s.Members {
			switch {
			case string(name) == "type":
				typed = true
				if kind := s.Text(); !h.tools.has(kind) {
					err = cmp.Or(err, unknown("tool", kind))
				}
			case string(name) == "tools": // a namespace's
				err = cmp.Or(err, h.checkTools(s))
			case ifBare == nil && !typed && !h.bareTool[string(name)]:
				ifBare = unknown("tool", name)
			}
		}
		if !typed {
			err = cmp.Or(err, ifBare)
		}
	}
	return err
}

// checkContent reads messages, and then their parts, in which a conversation can bring tools of its own.
func (h *harmless) checkContent(s *rawjson.Scanner) (err error) {
	for range s.Each {
		var kind []byte
		var hasID, hasBody bool
		for name := range s.Members {
			switch string(name) {
			case "type":
				if kind = s.Text(); !h.content.has(kind) {
					err = cmp.Or(err, unknown("content", kind))
				}
			case "tools":
				err = cmp.Or(err, h.checkTools(s))
			case "content":
				err = cmp.Or(err, h.checkContent(s))
			case "role":
				hasBody = true
			case "id":
				hasID = s.Present()
			case "encrypted_content":
				hasBody = s.Present() || hasBody
			}
		}
		if hasID && !hasBody && (len(kind) == 0 || string(kind) == "reasoning") {
			err = cmp.Or(err, unknown("content", []byte("item_reference"))) // to what the provider has stored
		}
	}
	return err
}

func unknown(what string, name []byte) error {
	return fmt.Errorf("the %s %.60q is not known to be safe to send twice", what, name)
}

// Body returns what the request was parsed from.
func (r *Request) Body() []byte { return r.body }

// StoreOff returns the params that keep the provider at a host from storing the changed request.
func (r *Request) StoreOff(changes []*arms.Arm, host string) map[string]json.RawMessage {
	object, stores := r.withParams(changes), harmlessIn[r.Dialect].stores
	if rawjson.IsNull(object.Get("store")) && (stores == nil || !stores(host)) {
		return nil
	}
	params := map[string]json.RawMessage{"store": []byte("false")}
	if r.Dialect == Chat { // which takes metadata only for what it stores
		params["metadata"] = []byte("null")
	}
	return params
}

func (r *Request) withParams(changes []*arms.Arm) rawjson.Object {
	object := r.object.Clone()
	for _, arm := range changes {
		for name, patch := range arm.Params {
			object.Merge(name, patch)
		}
	}
	return object
}
