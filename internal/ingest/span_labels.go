package ingest

import (
	"cmp"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/tailgate-ab/tailgate/arms"
)

const tagPrefix = "tailgate.tag."

// evaluation is of a feature flag: its key names an experiment, and its variant an arm.
type evaluation struct {
	key, variant string
	unit         string // who it was for, if it says

	// These are set for one that had a span of its own.
	at        pcommon.Timestamp
	ambiguous bool // another, just as near to the call, was for another variant or unit
}

// labels say who a call was for and in which arms. Of each, the first that is given stands.
type labels struct {
	flags     []evaluation
	otherFlag string // a key that names no experiment, and may be a misspelt one
	unit      string
	tags      map[string]string
}

func ownLabels(span ptrace.Span, isExperiment func(key string) bool) *labels {
	var own labels
	own.read(attributes{span.Attributes()}, isExperiment)
	for _, event := range span.Events().All() {
		if name := event.Name(); name == "feature_flag.evaluation" || name == "feature_flag" {
			own.read(attributes{event.Attributes()}, isExperiment)
		}
	}
	return &own
}

func (l *labels) read(place attributes, isExperiment func(key string) bool) {
	if key := place.custom("feature_flag.key"); key != "" && isExperiment(key) {
		l.addFlag(evaluation{
			key:     key,
			variant: shortened(place.custom("feature_flag.result.variant", "feature_flag.variant", "feature_flag.result.value")),
			unit:    shortened(place.custom("feature_flag.context.id")),
		})
	} else {
		l.otherFlag = cmp.Or(l.otherFlag, shortened(key))
	}
	l.unit = cmp.Or(l.unit, place.custom("user.id", "enduser.id", "gen_ai.user", "llm.user", "user_id", "userId"))
	for key, value := range place.All() {
		if name, isTag := strings.CutPrefix(withoutPrefix(key), tagPrefix); isTag {
			l.addTag(name, value.AsString())
		}
	}
}

// shortened bounds a text that may be remembered. One that was too long to store still is.
func shortened(text string) string { return strings.Clone(text[:min(len(text), arms.MaxValueBytes+1)]) }

// inherit takes what outer has and l lacks, for a call that began at start.
func (l *labels) inherit(outer *labels, start pcommon.Timestamp) {
	l.otherFlag, l.unit = cmp.Or(l.otherFlag, outer.otherFlag), cmp.Or(l.unit, outer.unit)
	for _, flag := range outer.flags {
		if flag.at <= start {
			l.addFlag(flag)
		}
	}
	for name, value := range outer.tags {
		l.addTag(name, value)
	}
}

// addFlag returns the evaluation that stands for the flag's key.
func (l *labels) addFlag(flag evaluation) *evaluation {
	at := slices.IndexFunc(l.flags, func(f evaluation) bool { return f.key == flag.key })
	if at < 0 {
		at, l.flags = len(l.flags), append(l.flags, flag)
	}
	return &l.flags[at]
}

// addTag stops at one tag too many, which is enough for the call to be refused.
func (l *labels) addTag(name, value string) {
	if _, given := l.tags[name]; given || len(l.tags) > arms.MaxTags {
		return
	}
	if l.tags == nil {
		l.tags = map[string]string{}
	}
	l.tags[name] = value
}
