package ingest

import (
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/tailgate-ab/tailgate/arms"
)

// maxAncestors bounds the walk to a trace's root, which bad ids could turn into a loop.
const maxAncestors = arms.MaxNesting

// spanTree holds the spans of one export.
type spanTree struct {
	isExperiment func(key string) bool
	memory       *spanMemory
	spans        []*spanNode
	byKey        map[spanKey]*spanNode
}

type spanNode struct {
	ptrace.Span
	scope    string
	kind     spanKind
	resource *labels
	own      *labels // read once, however many descendants it has
	wraps    bool    // a child of it is a generation, or may be
}

func (n *spanNode) key() spanKey       { return spanKey{n.TraceID(), n.SpanID()} }
func (n *spanNode) parentKey() spanKey { return spanKey{n.TraceID(), n.ParentSpanID()} }

// newSpanTree also adds the export's evaluations to the memory.
func newSpanTree(traces ptrace.Traces, memory *spanMemory, isExperiment func(key string) bool) *spanTree {
	t := &spanTree{isExperiment: isExperiment, memory: memory, byKey: make(map[spanKey]*spanNode, traces.SpanCount())}
	for _, resource := range traces.ResourceSpans().All() {
		shared := &labels{}
		shared.read(attributes{resource.Resource().Attributes()}, isExperiment)
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				node := &spanNode{Span: span, scope: scope.Scope().Name(), kind: kindOf(span), resource: shared}
				t.spans, t.byKey[node.key()] = append(t.spans, node), node
			}
		}
	}
	for _, span := range t.spans {
		if span.kind == evaluationSpan && !span.TraceID().IsEmpty() {
			memory.addEvaluations(span.parentKey(), t.ownLabels(span), span.StartTimestamp())
			memory.addEvaluations(spanKey{trace: span.TraceID()}, t.ownLabels(span), span.StartTimestamp())
		}
		if parent := t.parent(span); parent != nil && (span.kind == generationSpan || span.kind == unreadSpan) {
			parent.wraps = true
		}
	}
	return t
}

func (t *spanTree) parent(span *spanNode) *spanNode {
	if span.ParentSpanID().IsEmpty() {
		return nil
	}
	return t.byKey[span.parentKey()]
}

// isCall reports whether a span is, or may be, the one span of a call. A
// framework and the SDK under it may each make one, and the outer one counts.
func (t *spanTree) isCall(span *spanNode) bool {
	if parent := t.parent(span); parent != nil && parent.kind == generationSpan {
		return false
	}
	return span.kind == generationSpan || span.kind == unreadSpan && !span.wraps
}

func (t *spanTree) ownLabels(span *spanNode) *labels {
	if span.own == nil {
		span.own = ownLabels(span.Span, t.isExperiment)
	}
	return span.own
}

// labelsOf returns a span's labels, of each the nearest: its own, those evaluated
// beside it, its ancestors' likewise, its trace's, and its resource's. Top is the
// last of its ancestors that came with it.
func (t *spanTree) labelsOf(span *spanNode) (found *labels, top *spanNode) {
	found, top = &labels{}, span
	start := span.StartTimestamp()
	for range maxAncestors {
		found.inherit(t.ownLabels(top), start)
		found.inherit(t.memory.evaluatedUnder(top.parentKey()), start)
		parent := t.parent(top)
		if parent == nil {
			break
		}
		top = parent
	}
	found.inherit(t.memory.evaluatedUnder(spanKey{trace: span.TraceID()}), start)
	found.inherit(span.resource, start)
	return found, top
}
