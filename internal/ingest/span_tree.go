package ingest

import (
	"iter"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/tailgate-ab/tailgate/arms"
)

// Inference is a span that timed one generation.
type Inference struct {
	Call  arms.Call // without its arm
	Flags []Flag    // the nearest evaluation of each experiment's flag
	// OtherFlag is the nearest key that names no experiment, and may be a misspelt one.
	OtherFlag string
}

// Flag is a feature flag's evaluation: its key names an experiment, and its variant an arm.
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

type scoped struct {
	ptrace.Span
	scope string
}

// Inferences yields each generation in the traces once.
func Inferences(traces ptrace.Traces, isExperiment func(key string) bool) iter.Seq[*Inference] {
	return func(yield func(*Inference) bool) {
		tree := tree{isExperiment, make(map[spanKey]*node, traces.SpanCount())}
		for _, resource := range traces.ResourceSpans().All() {
			for span := range spansOf(resource) {
				tree.nodes[spanKey{span.TraceID(), span.SpanID()}] = &node{span: span.Span, isInference: isInference(span.Span)}
			}
		}
		for _, resource := range traces.ResourceSpans().All() {
			var shared labels
			shared.read(attributes{resource.Resource().Attributes()}, isExperiment)
			for span := range spansOf(resource) {
				// A framework and the SDK under it may each make a span of one call.
				if parent := tree.parent(span.Span); !isInference(span.Span) || parent != nil && parent.isInference {
					continue
				}
				found := tree.labelsOf(span.Span)
				found.inherit(&shared)
				if !yield(&Inference{Call: callOf(span, found), Flags: found.flags, OtherFlag: found.otherFlag}) {
					return
				}
			}
		}
	}
}

func spansOf(resource ptrace.ResourceSpans) iter.Seq[scoped] {
	return func(yield func(scoped) bool) {
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				if !yield(scoped{span, scope.Scope().Name()}) {
					return
				}
			}
		}
	}
}

// tree holds the spans of one export.
type tree struct {
	isExperiment func(key string) bool
	nodes        map[spanKey]*node
}

type node struct {
	span        ptrace.Span
	isInference bool
	labels      *labels // read once, however many descendants it has
}

func (t tree) parent(span ptrace.Span) *node {
	if span.ParentSpanID().IsEmpty() {
		return nil
	}
	return t.nodes[spanKey{span.TraceID(), span.ParentSpanID()}]
}

// labelsOf returns a span's labels with those of the ancestors that came with it.
func (t tree) labelsOf(span ptrace.Span) *labels {
	found := ownLabels(span, t.isExperiment)
	for range maxAncestors {
		parent := t.parent(span)
		if parent == nil {
			break
		}
		if span = parent.span; parent.labels == nil {
			parent.labels = ownLabels(span, t.isExperiment)
		}
		found.inherit(parent.labels)
	}
	return found
}
