package ingest

import (
	"cmp"
	"slices"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.opentelemetry.io/collector/pdata/pcommon"
)

// rememberedSpans bounds each list of a spanMemory.
const rememberedSpans = 50_000

// spanKey names a span, or without one its whole trace.
type spanKey struct {
	trace pcommon.TraceID
	span  pcommon.SpanID
}

// spanMemory joins what one trace sends in several exports. A span is exported
// soon after it ends, so the slower a call, the likelier it is to be parted from
// its flag: to forget between exports would lose the slowest calls.
type spanMemory struct {
	mu sync.Mutex
	// evaluations holds the flags that had spans of their own, by parent and by trace.
	evaluations *lru.Cache[spanKey, *labels]
	// unflagged counts the calls that had no flag, by the ancestor that was yet to come.
	unflagged *lru.Cache[spanKey, int]
	// taken holds the parents, yet to come, of spans that gave a call.
	taken *lru.Cache[spanKey, struct{}]
}

func newSpanMemory() *spanMemory {
	evaluations, _ := lru.New[spanKey, *labels](rememberedSpans) // it fails only for a size below 1
	unflagged, _ := lru.New[spanKey, int](rememberedSpans)
	taken, _ := lru.New[spanKey, struct{}](rememberedSpans)
	return &spanMemory{evaluations: evaluations, unflagged: unflagged, taken: taken}
}

// evaluatedUnder returns the flags that were evaluated there. They are shared: do not change them.
func (m *spanMemory) evaluatedUnder(key spanKey) *labels {
	found, _ := m.evaluations.Get(key)
	return cmp.Or(found, &labels{})
}

func (m *spanMemory) addEvaluations(key spanKey, own *labels, at pcommon.Timestamp) {
	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.evaluatedUnder(key)
	next := &labels{flags: slices.Clone(before.flags), otherFlag: cmp.Or(before.otherFlag, own.otherFlag)}
	for _, flag := range own.flags {
		flag.at = at
		first := next.addFlag(flag)
		first.at = min(first.at, at)
		first.ambiguous = first.ambiguous || first.variant != flag.variant || first.unit != flag.unit
	}
	m.evaluations.Add(key, next)
}

func (m *spanMemory) addUnflagged(ancestor spanKey, calls int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	before, _ := m.unflagged.Peek(ancestor)
	m.unflagged.Add(ancestor, before+calls)
}

func (m *spanMemory) takeUnflagged(ancestor spanKey) (calls int) {
	calls, _ = m.unflagged.Peek(ancestor)
	m.unflagged.Remove(ancestor)
	return calls
}
