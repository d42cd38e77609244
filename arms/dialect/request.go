package dialect

import (
	"cmp"
	"fmt"
	"net/url"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect/internal/rawjson"
)

// Request is a generation's request, read in one pass. It refers to the body
// that it was parsed from and never changes it.
type Request struct {
	Route
	// Model and User are safe to store: see storable.
	Model string
	User  string
	// Stream is true when the caller asked for the answer as it is generated.
	Stream bool
	// Queued is true when the reply will be only a receipt, and the answer is fetched later.
	Queued bool
	// Conversation is true when the request holds or refers to earlier turns,
	// and not just to the tool rounds of its own.
	Conversation bool
	// PromptBytes is the length of the system and user content. It leaves out
	// earlier answers and tools' results, whose length an arm can change.
	PromptBytes int

	api    *api
	body   []byte
	object rawjson.Object
	// system lists the system prompt, then any further system messages.
	system   []systemText
	lastUser rawjson.Span
	said     []byte // the literal of the last text in lastUser
	rounds   toolRounds
	answered bool // a message is the model's
}

// systemText is a string, or a list of blocks, in a field or a message.
type systemText struct {
	content rawjson.Span
	message rawjson.Span // zero for a field
}

// Parse reads the body of a generation. It refuses only what is no JSON object
// or is past a limit: whether the fields make sense is for the provider to say.
func Parse(route Route, body []byte) (*Request, error) {
	a := route.Dialect.api()
	r := &Request{Route: route, api: a, body: body, object: rawjson.Object{Proto: a.proto}}
	s := rawjson.Scan(body, arms.MaxNesting)
	err := r.object.Read(&s, func(name []byte) {
		switch {
		case string(name) != a.turns:
		case a.batch:
			r.readPrompts(&s)
		default:
			r.readTurns(&s)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("the request body %w", err)
	}
	if field := r.object.Span(a.system); a.system != "" && !rawjson.IsNull(field.In(body)) {
		r.system = append([]systemText{{content: field}}, r.system...)
	}
	for _, system := range r.system {
		r.PromptBytes += system.content.Len()
	}
	r.Conversation = r.Conversation || r.answered && r.rounds.results == 0
	r.Stream = route.stream || !a.pathOnly && string(r.object.Get("stream")) == "true"
	r.User = cmp.Or(r.text("safety_identifier"), r.text("user"))
	if a.describe != nil {
		a.describe(r)
	}
	r.Model, r.User = arms.Storable(r.model()), arms.Storable(r.User)
	return r, nil
}

func (r *Request) has(name string) bool { return !rawjson.IsNull(r.object.Get(name)) }

func (r *Request) text(name string) string { return string(rawjson.Text(r.object.Get(name))) }

// readPrompts limits a batch, since an arm adds its text to every prompt in it.
func (r *Request) readPrompts(s *rawjson.Scanner) {
	const most = 10_000
	start, count := s.Offset(), 0
	scanBlocks(s, func(block) { count++ })
	r.lastUser = rawjson.Span{Start: start, End: s.Offset()}
	if r.PromptBytes = r.lastUser.Len(); count > most {
		s.Fail(fmt.Errorf("has more than %d prompts", most))
	}
}

func (r *Request) model() string {
	if r.modelInPath() {
		if model, err := url.PathUnescape(r.path[r.modelStart:r.modelEnd]); err == nil {
			return model
		}
	}
	return r.text("model")
}

// field returns one member of a valid value that may be an object.
func field(object []byte, name string) (value []byte) {
	if len(object) == 0 {
		return nil
	}
	s := rawjson.Within(object, rawjson.Span{End: len(object)})
	for member := range s.Members {
		if string(member) == name {
			value = s.Raw()
		}
	}
	return value
}

// Size returns the length of the body.
func (r *Request) Size() int { return len(r.body) }
