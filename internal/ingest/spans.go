package ingest

import (
	"cmp"
	"context"
	"fmt"
	"iter"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/callfile"
	"github.com/tailgate-ab/tailgate/internal/live"
)

// Spans keeps a call for each experiment that a span's flags name. Spans with no
// flag are none of Tailgate's business, and are neither accepted nor rejected.
func (s *Service) Spans(ctx context.Context, traces ptrace.Traces) (*Receipt, error) {
	var (
		total       Receipt
		experiments = map[string]*arms.Experiment{}
		records     = map[string][]callfile.Record{}
		rows        int
	)
	for inference := range Inferences(traces, func(key string) bool { return s.catalog.Get(key) != nil }) {
		for _, flag := range inference.Flags {
			experiment := s.catalog.Get(flag.Key)
			if experiment == nil || !experiment.Matches(inference.Call.Model) {
				continue
			}
			if rows++; rows > MaxBatchRows {
				return nil, ErrBatchTooLarge
			}
			call := inference.Call
			call.Arm, call.Unit = flag.Variant, cmp.Or(flag.Unit, call.Unit)
			record := callfile.Record{Line: rows, Call: call}
			if call.Arm == "" {
				record.Err = fmt.Errorf("a span has the flag %q and no feature_flag.result.variant", flag.Key)
			}
			experiments[flag.Key], records[flag.Key] = experiment, append(records[flag.Key], record)
		}
		if len(inference.Flags) == 0 && inference.OtherFlag != "" {
			total.reject(0, live.NotFound(inference.OtherFlag))
		}
	}
	for name, experiment := range experiments {
		receipt, err := s.Calls(ctx, experiment, each(records[name]))
		if err != nil {
			return nil, err
		}
		total.Accepted += receipt.Accepted
		total.Rejected += receipt.Rejected
		total.Faults = append(total.Faults, receipt.Faults...)
	}
	return &total, nil
}

func each(records []callfile.Record) iter.Seq2[*callfile.Record, error] {
	return func(yield func(*callfile.Record, error) bool) {
		for i := range records {
			if !yield(&records[i], nil) {
				return
			}
		}
	}
}
