package ingest

import (
	"cmp"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/tailgate-ab/tailgate/arms"
)

const tagPrefix = "tailgate.tag."

// labels say who a call was for and in which arms. Of each, the first that is given stands.
type labels struct {
	flags     []Flag
	otherFlag string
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
		l.addFlag(Flag{
			Key:     key,
			Variant: place.custom("feature_flag.result.variant", "feature_flag.variant", "feature_flag.result.value"),
			Unit:    place.custom("feature_flag.context.id"),
		})
	} else {
		l.otherFlag = cmp.Or(l.otherFlag, key)
	}
	l.unit = cmp.Or(l.unit, place.custom("user.id", "enduser.id", "gen_ai.user", "llm.user", "user_id", "userId"))
	for key, value := range place.All() {
		if name, isTag := strings.CutPrefix(withoutPrefix(key), tagPrefix); isTag {
			l.addTag(name, value.AsString())
		}
	}
}

func (l *labels) inherit(outer *labels) {
	l.otherFlag, l.unit = cmp.Or(l.otherFlag, outer.otherFlag), cmp.Or(l.unit, outer.unit)
	for _, flag := range outer.flags {
		l.addFlag(flag)
	}
	for name, value := range outer.tags {
		l.addTag(name, value)
	}
}

func (l *labels) addFlag(flag Flag) {
	if !slices.ContainsFunc(l.flags, func(f Flag) bool { return f.Key == flag.Key }) {
		l.flags = append(l.flags, flag)
	}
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
