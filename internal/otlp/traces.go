// Package otlp reads calls from OpenTelemetry spans that follow the GenAI and
// feature flag conventions, or a well-known emitter's variant of them.
package otlp

import (
	"iter"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/tailgate-ab/tailgate/arms"
)

// Inference is a span that timed one generation.
type Inference struct {
	Call  arms.Call // without its arm
	Flags []Flag    // the nearest evaluation of each flag
}

// Flag is a feature flag's evaluation: its key may name an experiment, and its variant an arm.
type Flag struct {
	Key, Variant string
	Unit         string // who it was evaluated for, if it says
}

// maxAncestors bounds the walk to a trace's root, which bad ids could turn into a loop.
const maxAncestors = arms.MaxNesting

type spanKey struct {
	trace pcommon.TraceID
	span  pcommon.SpanID
}

type located struct {
	ptrace.Span
	scope    string
	resource pcommon.Map
}

// Inferences yields each generation in the traces once.
func Inferences(traces ptrace.Traces) iter.Seq[*Inference] {
	return func(yield func(*Inference) bool) {
		byID := make(map[spanKey]ptrace.Span, traces.SpanCount())
		for span := range spans(traces) {
			byID[spanKey{span.TraceID(), span.SpanID()}] = span.Span
		}
		for span := range spans(traces) {
			if !isInference(span.Span) {
				continue
			}
			line := lineage(span.Span, byID)
			// A framework and the SDK under it may each make a span of one call.
			if len(line) > 1 && isInference(line[1]) {
				continue
			}
			context := contextOf(line, span.resource)
			if !yield(&Inference{Call: callOf(span, context), Flags: flagsOf(context)}) {
				return
			}
		}
	}
}

func spans(traces ptrace.Traces) iter.Seq[located] {
	return func(yield func(located) bool) {
		for _, resource := range traces.ResourceSpans().All() {
			for _, scope := range resource.ScopeSpans().All() {
				for _, span := range scope.Spans().All() {
					if !yield(located{span, scope.Scope().Name(), resource.Resource().Attributes()}) {
						return
					}
				}
			}
		}
	}
}

// lineage returns the span and then those of its ancestors that came with it.
func lineage(span ptrace.Span, byID map[spanKey]ptrace.Span) []ptrace.Span {
	line := []ptrace.Span{span}
	for len(line) <= maxAncestors && !span.ParentSpanID().IsEmpty() {
		parent, ok := byID[spanKey{span.TraceID(), span.ParentSpanID()}]
		if !ok {
			break
		}
		line, span = append(line, parent), parent
	}
	return line
}

// contextOf returns the attributes that can say who a call was for and in
// which arm, nearest first.
func contextOf(line []ptrace.Span, resource pcommon.Map) []attributes {
	var context []attributes
	for _, span := range line {
		context = append(context, attributes{span.Attributes()})
		for _, event := range span.Events().All() {
			if name := event.Name(); name == "feature_flag.evaluation" || name == "feature_flag" {
				context = append(context, attributes{event.Attributes()})
			}
		}
	}
	return append(context, attributes{resource})
}

func flagsOf(context []attributes) []Flag {
	var flags []Flag
	for _, place := range context {
		key := place.custom("feature_flag.key")
		if key == "" || slices.ContainsFunc(flags, func(f Flag) bool { return f.Key == key }) {
			continue
		}
		flags = append(flags, Flag{
			Key:     key,
			Variant: place.custom("feature_flag.result.variant", "feature_flag.variant", "feature_flag.result.value"),
			Unit:    place.custom("feature_flag.context.id"),
		})
	}
	return flags
}
