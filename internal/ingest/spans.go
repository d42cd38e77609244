package ingest

import (
	"cmp"
	"context"
	"fmt"
	"iter"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/budget"
	"github.com/tailgate-ab/tailgate/internal/callfile"
	"github.com/tailgate-ab/tailgate/internal/live"
)

// Spans keeps a call for each experiment that a generation's flags name. Spans
// with no flag are none of Tailgate's business, and are neither accepted nor rejected.
func (s *Service) Spans(ctx context.Context, memory *budget.Claim, traces ptrace.Traces) (*Receipt, error) {
	batch := spanBatch{experiment: s.catalog.Get, providers: s.catalog.Providers(), claim: memory}
	if err := batch.read(traces, s.spans); err != nil {
		return nil, err
	}
	total := &batch.receipt
	for experiment, records := range batch.records {
		receipt, err := s.Calls(ctx, memory, experiment, rowsOf(records))
		if err != nil {
			return nil, err
		}
		total.Accepted += receipt.Accepted
		total.Rejected += receipt.Rejected
		total.Faults = append(total.Faults, receipt.Faults...)
	}
	return total, nil
}

// recordBytes is the memory that a call takes, with a few tags.
const recordBytes = 1 << 10

// spanBatch is the calls of one export.
type spanBatch struct {
	experiment func(name string) *arms.Experiment // nil for an unknown name
	providers  arms.Providers
	claim      *budget.Claim

	records map[*arms.Experiment][]*callfile.Record
	rows    int
	receipt Receipt // of the spans that gave no record
}

func (b *spanBatch) read(traces ptrace.Traces, memory *spanMemory) error {
	b.records = map[*arms.Experiment][]*callfile.Record{}
	tree := newSpanTree(traces, memory, func(key string) bool { return b.experiment(key) != nil })
	for _, span := range tree.spans {
		unflagged, isCall := memory.takeUnflagged(span.key()), tree.isCall(span)
		if span.kind == generationSpan { // whatever came from under it was the same call
			unflagged, isCall = 0, isCall && !memory.taken.Contains(span.key())
		}
		if unflagged == 0 && !isCall {
			continue
		}
		switch found, top := tree.labelsOf(span); {
		case len(found.flags) == 0:
			if isCall && span.kind == generationSpan {
				unflagged++
				if found.otherFlag != "" {
					b.receipt.reject(0, live.NotFound(found.otherFlag))
				}
			}
			if unflagged > 0 && !top.ParentSpanID().IsEmpty() {
				memory.addUnflagged(top.parentKey(), unflagged)
			}
		case unflagged > 0:
			for range unflagged {
				b.receipt.reject(0, fmt.Errorf("the flag %q came in a later export than a call under it: put it on the call's own span", found.flags[0].key))
			}
		case span.kind == unreadSpan:
			b.receipt.reject(0, fmt.Errorf("the span %.100q has the flag %q and a model, but no gen_ai.operation.name", span.Name(), found.flags[0].key))
		default:
			if top == span && !span.ParentSpanID().IsEmpty() {
				memory.taken.Add(span.parentKey(), struct{}{})
			}
			rows := b.rows
			if b.add(span, found); b.rows > MaxBatchRows {
				return ErrBatchTooLarge
			}
			if err := b.claim.Take((b.rows - rows) * recordBytes); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *spanBatch) add(span *spanNode, found *labels) {
	call := callOf(span, found)
	evidence := evidenceOf(span.Span, &call)
	for _, flag := range found.flags {
		experiment := b.experiment(flag.key)
		if experiment == nil || !experiment.Match.HasModel(call.Model) && call.Turn == "" {
			continue
		}
		b.rows++
		record := &callfile.Record{Line: b.rows, Call: call}
		record.Call.Arm, record.Call.Unit = flag.variant, cmp.Or(flag.unit, call.Unit)
		if record.Call.Unit != "" { // without a unit, a trace may be a batch of many people's calls
			record.Call.Turn = cmp.Or(call.Turn, span.TraceID().String())
		}
		if !experiment.Match.HasModel(call.Model) {
			record.Call.Flags |= arms.Unmatched
		}
		evidence.OKReasons = okReasons(b.providers, experiment, flag.variant)
		record.Call.Ending, record.Call.Deadline = evidence.Ending()
		switch {
		case flag.ambiguous:
			record.Err = fmt.Errorf("the flag %q was evaluated for several variants or units around a call: put it on the call's own span", flag.key)
		case flag.variant == "":
			record.Err = fmt.Errorf("a span has the flag %q and no feature_flag.result.variant", flag.key)
		}
		b.records[experiment] = append(b.records[experiment], record)
	}
}

func rowsOf(records []*callfile.Record) Rows {
	each := func(yield func(*callfile.Record, error) bool) {
		for _, record := range records {
			if !yield(record, nil) {
				return
			}
		}
	}
	return Rows{Read: func() iter.Seq2[*callfile.Record, error] { return each }, About: len(records)}
}
