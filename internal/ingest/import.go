package ingest

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/callfile"
)

// Import stores all of a file's calls as they are, or none, and returns how many
// were new. A call without a phase joins the current one.
func (s *Service) Import(ctx context.Context, experiment *arms.Experiment, records iter.Seq2[*callfile.Record, error]) (int64, error) {
	phases, err := s.catalog.Phases(ctx, experiment)
	if err != nil {
		return 0, err
	}
	var fault error // kept here, since the store wraps what it is given
	added, err := s.store.Import(ctx, experiment.ID, func(yield func(*arms.Call, error) bool) {
		for record, err := range records {
			if err == nil {
				s.settleEnding(experiment, &record.Call)
				err = completeImported(record, phases)
			}
			if err != nil {
				fault = &arms.FieldError{Field: "body", Problem: err.Error() + "; nothing was stored"}
				yield(nil, fault)
				return
			}
			if !yield(&record.Call, nil) {
				return
			}
		}
	})
	if err := cmp.Or(fault, err); err != nil {
		return 0, err
	}
	return added, s.catalog.Refresh(ctx) // the file may have added phases
}

func completeImported(record *callfile.Record, phases []arms.Phase) error {
	call, err := &record.Call, record.Err
	call.Source, call.Phase = cmp.Or(call.Source, arms.FromFile), cmp.Or(call.Phase, len(phases))
	if err == nil && call.ID == "" {
		err = errors.New("id is missing")
	}
	if err == nil {
		err = call.Check()
	}
	if err == nil {
		// The store adds later phases with the current set-up.
		err = checkArm(call, &phases[min(call.Phase, len(phases))-1])
	}
	if err != nil {
		return Fault{record.Line, err}
	}
	call.Unit = arms.StoredUnit(call.Unit)
	return nil
}
