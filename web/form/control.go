package form

import (
	"net/url"
	"slices"
)

// Group is the experiment's own fields, or one arm's.
type Group struct {
	prefix string
	values url.Values
	fault  *Fault
}

// Settings returns the experiment's own fields.
func (f *Form) Settings() Group { return Group{"", f.values, f.Fault} }

// Arms returns each arm's fields, control first.
func (f *Form) Arms() []Group {
	groups := make([]Group, len(f.arms))
	for i, values := range f.arms {
		groups[i] = Group{armField(i, ""), values, f.Fault}
	}
	return groups
}

// Field returns the field of that name.
func (g Group) Field(name string) Control {
	c := Control{Name: g.prefix + name, Value: g.values.Get(name), Label: labels[name]}
	if g.fault != nil && g.fault.Control == c.Name {
		c.Fault = g.fault.Problem
	}
	return c
}

// Notable reports whether any of the fields is filled in or at fault, so that the
// part of the form that holds it should start open.
func (g Group) Notable(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return g.values.Get(name) != "" }) || g.Faulty(names...)
}

// Faulty reports whether the fault is in one of the fields.
func (g Group) Faulty(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return g.Field(name).Fault != "" })
}

// Control is one field, as a template draws it.
type Control struct {
	Name, Value, Fault   string
	Label, Hint, Example string
	Options              []Option
}

// Option is one choice of a select.
type Option struct{ Value, Label string }

// Hinted gives the control a hint to show below it.
func (c Control) Hinted(hint string) Control {
	c.Hint = hint
	return c
}

// Like gives the control an example to show while it is empty.
func (c Control) Like(example string) Control {
	c.Example = example
	return c
}

// Or adds a choice.
func (c Control) Or(value, label string) Control {
	c.Options = append(slices.Clip(c.Options), Option{value, label})
	return c
}

// Among adds choices that are their own labels. The value is always one of the
// choices, or else the browser would quietly send another.
func (c Control) Among(values []string) Control {
	for _, value := range values {
		c = c.Or(value, value)
	}
	if c.Value != "" && !slices.Contains(values, c.Value) {
		c = c.Or(c.Value, c.Value)
	}
	return c
}
