// Package form turns an experiment into the text of an HTML form, and back. A
// field that was not edited leaves its setting exactly as it was.
package form

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
)

// Form holds what is typed. A field's name is its path in an arms.FieldError.
type Form struct {
	values url.Values
	arms   []url.Values
	// Fault is shown beside the field that it names.
	Fault *Fault
}

// origin is the field that remembers an arm's name as saved, through a renaming.
const origin = "origin"

// Blank returns the form for a new experiment.
func Blank() *Form {
	half := 50.0
	experiment := &arms.Experiment{Provider: "openai", Arms: []arms.Arm{{Name: "control", Weight: &half}, {Name: "variant", Weight: &half}}}
	experiment.SetDefaults()
	return Of(experiment)
}

// Of returns the form filled in from an experiment.
func Of(e *arms.Experiment) *Form {
	f := &Form{values: show(experimentFields, e)}
	f.values.Set("version", version(e))
	for i := range e.Arms {
		values := show(armFields, &e.Arms[i])
		values.Set(origin, e.Arms[i].Name)
		f.arms = append(f.arms, values)
	}
	return f
}

// Posted returns the form as a browser sent it.
func Posted(values url.Values) *Form {
	f := &Form{values: values}
	for i := 0; i < arms.MaxArms && values.Has(armField(i, "name")); i++ {
		arm := url.Values{origin: values[armField(i, origin)]}
		for _, field := range armFields {
			arm[field.name] = values[armField(i, field.name)]
		}
		f.arms = append(f.arms, arm)
	}
	return f
}

// Resplit takes what a shorter form holds of the weights, the traffic and the shadow.
func (f *Form) Resplit(values url.Values) {
	f.values.Set("version", values.Get("version"))
	for _, group := range append(f.Arms(), f.Settings()) {
		for _, name := range []string{"weight", "traffic", "shadow"} {
			if typed, ok := values[group.prefix+name]; ok {
				group.values[name] = typed
			}
		}
	}
}

// Experiment returns base with the form's edits, and without its status. A fault
// is an *arms.FieldError.
func (f *Form) Experiment(base *arms.Experiment) (*arms.Experiment, error) {
	next := *base
	next.Status, next.Arms = arms.Status{}, make([]arms.Arm, len(f.arms))
	if err := read(experimentFields, &next, f.values, ""); err != nil {
		return nil, err
	}
	if err := next.CheckZeros(func(key string) bool { return strings.TrimSpace(f.values.Get(key)) != "" }); err != nil {
		return nil, err
	}
	for i, values := range f.arms {
		arm := &next.Arms[i]
		if saved := base.Arm(values.Get(origin)); saved != nil {
			*arm = *saved
		}
		if err := read(armFields, arm, values, armField(i, "")); err != nil {
			return nil, err
		}
		keepPromptChange(arm, values.Get("prompt"))
	}
	return &next, nil
}

// CatchUp reports whether the experiment has changed since the form was filled
// in from it. It reports each change once.
func (f *Form) CatchUp(e *arms.Experiment) bool {
	seen := f.values.Get("version")
	f.values.Set("version", version(e))
	return seen != f.values.Get("version")
}

// version digests the settings in their canonical form, which storing them does not change.
func version(e *arms.Experiment) string {
	settings := new(arms.Experiment).Changes(e)
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%#v", settings)))
}

// Rearranged adds or removes an arm if the form was sent to do that, and not to save.
func (f *Form) Rearranged() bool {
	if i, err := strconv.Atoi(f.values.Get("remove")); err == nil && i >= 0 && i < len(f.arms) {
		f.arms = slices.Delete(f.arms, i, i+1)
	} else if f.values.Has("add") && !f.Full() {
		arm := url.Values{}
		if len(f.arms) > 0 {
			arm.Set("weight", f.arms[len(f.arms)-1].Get("weight"))
		}
		f.arms = append(f.arms, arm)
	}
	return f.values.Has("add") || f.values.Has("remove")
}

// Full reports whether the form has as many arms as an experiment may.
func (f *Form) Full() bool { return len(f.arms) >= arms.MaxArms }

func armField(i int, name string) string { return fmt.Sprintf("arms[%d].%s", i, name) }
