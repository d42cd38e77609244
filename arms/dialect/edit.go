package dialect

import (
	"maps"
	"slices"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect/internal/rawjson"
)

// Edit is a request as an arm changes it. All that the arm does not set keeps
// its order, spacing and escapes.
type Edit struct {
	// Path differs from the request's when it names the model and the arm sets one.
	Path string
	// PassageMissing is true when system_replace did not find its passage.
	PassageMissing bool
	// Overwritten is the JSON of the system prompt that the arm replaced whole.
	Overwritten []byte

	request *Request
	object  rawjson.Object
}

// Unchangeable reports whether the request would fail, or stay as it is, under
// the changes of the arm that it is served or of one that this is compared with.
func (r *Request) Unchangeable(e *arms.Experiment, served *arms.Arm) bool {
	if r.api.refuses == nil {
		return false
	}
	compares := e.State != arms.StatePaused && e.State != arms.StateFinished
	return slices.ContainsFunc(e.Arms, func(arm arms.Arm) bool {
		if arm.Provider == e.Provider {
			arm.Provider = ""
		}
		return (compares || arm.Name == served.Name) && r.api.refuses(r, &arm)
	})
}

// Apply makes the arm's changes. It may overwrite scratch, which saves an
// allocation if it has room for the system prompt.
func (r *Request) Apply(arm *arms.Arm, scratch []byte) Edit {
	e := Edit{Path: r.path, request: r, object: r.object.Clone()}
	e.editPrompt(arm, scratch)
	if arm.Model != "" {
		e.setModel(arm.Model)
	}
	if len(arm.Params) > 0 {
		for _, name := range slices.Sorted(maps.Keys(arm.Params)) {
			e.object.Merge(name, arm.Params[name])
		}
	}
	return e
}

func (e *Edit) setModel(model string) {
	r := e.request
	if r.modelInPath() {
		e.Path = r.pathFor(model)
	}
	switch {
	case r.api.pathOnly:
		e.object.Delete("model")
	case !r.modelInPath() || e.object.Get("model") != nil:
		e.object.Set("model", rawjson.Quote(model))
	}
}

// LacksUsage reports whether the caller's request is for a stream that gives no
// token counts unless asked, and does not ask.
func (r *Request) LacksUsage() bool {
	return r.Stream && r.api.usageOnRequest &&
		string(field(r.object.Get("stream_options"), "include_usage")) != "true"
}

// AskForUsage adds the option that a request which LacksUsage is missing. It
// returns the patch that WithoutUsage needs to take the option out again.
func (e *Edit) AskForUsage() (undo []byte) {
	undo = []byte("null")
	if options := e.object.Get("stream_options"); options != nil {
		undo = slices.Clone(options)
	}
	e.object.Merge("stream_options", []byte(`{"include_usage":true}`))
	return undo
}

// WithoutUsage returns a body as it would have been without AskForUsage.
func WithoutUsage(body, undo []byte) (Edit, error) {
	r, err := Parse(Route{}, body)
	if err != nil {
		return Edit{}, err
	}
	e := Edit{request: r, object: r.object}
	if rawjson.IsNull(undo) {
		e.object.Delete("stream_options")
	} else {
		e.object.Set("stream_options", undo)
	}
	return e, nil
}

// Size returns a length that the edited body does not exceed.
func (e *Edit) Size() int { return e.object.Size() }

// AppendBody writes the edited body onto dst.
func (e *Edit) AppendBody(dst []byte) []byte { return e.object.AppendTo(dst) }
