package arms

import "cmp"

// Match limits an experiment to some of an app's calls. All of it must hold,
// of the request as the app sent it.
type Match struct {
	Model  string            `json:"model,omitempty"`
	Tags   map[string]string `json:"tags,omitempty"`
	Prompt Text              `json:"prompt,omitempty" doc:"A passage of the system prompt."`
}

// IsZero reports whether every call matches.
func (m Match) IsZero() bool { return m.Model == "" && len(m.Tags) == 0 && m.Prompt == "" }

// HasModel reports whether a call for this model can match.
func (m Match) HasModel(model string) bool { return m.Model == "" || m.Model == model }

// HasTags reports whether a call with these tags can match.
func (m Match) HasTags(tags map[string]string) bool {
	for name, want := range m.Tags {
		if value, ok := tags[name]; !ok || value != want {
			return false
		}
	}
	return true
}

// overlaps reports whether one call could match both. Any two passages could
// stand in one prompt, so only a model or a tag keeps matches apart.
func (m Match) overlaps(other Match) bool {
	for name, value := range m.Tags {
		if theirs, ok := other.Tags[name]; ok && theirs != value {
			return false
		}
	}
	return other.Model == "" || m.HasModel(other.Model)
}

func (m Match) check() error {
	if err := CheckTags(m.Tags); err != nil {
		return fieldError("match.tags", "%v", err)
	}
	return cmp.Or(checkField("match.model", m.Model, MaxValueBytes), checkField("match.prompt", m.Prompt, MaxTextBytes))
}
