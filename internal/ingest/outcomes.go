package ingest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/store"
)

const maxOutcomeBytes = 1 << 20

// Outcomes keeps the good lines of JSON Lines and says what is wrong with the
// others. Each experiment holds them for its own calls. After an error they can be sent again.
func (s *Service) Outcomes(experiments []*arms.Experiment, jsonl []byte) (*Receipt, error) {
	var (
		receipt Receipt
		batch   store.Batch
		number  int
	)
	for line := range bytes.Lines(jsonl) {
		if number++; len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		if len(batch.Outcomes)+receipt.Rejected == MaxBatchRows {
			return nil, ErrBatchTooLarge
		}
		if outcome, err := parseOutcome(line); err != nil {
			receipt.reject(number, err)
		} else {
			batch.Outcomes = append(batch.Outcomes, outcome)
		}
	}
	if receipt.Accepted = len(batch.Outcomes); receipt.Accepted == 0 {
		return &receipt, nil
	}
	for _, experiment := range experiments {
		if err := s.recorder.Record(experiment.ID, &batch); err != nil {
			return nil, err
		}
	}
	return &receipt, nil
}

func parseOutcome(line []byte) (arms.Outcome, error) {
	var outcome arms.Outcome
	if len(line) > maxOutcomeBytes {
		return outcome, fmt.Errorf("the line is longer than the limit of %d MiB", maxOutcomeBytes>>20)
	}
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&outcome)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return outcome, fmt.Errorf("%s cannot be a JSON %s", cmp.Or(wrong.Field, "an outcome"), wrong.Value)
	} else if err != nil {
		return outcome, fmt.Errorf("not an outcome with id, e2e_ms, stages and score: %.200s", strings.TrimPrefix(err.Error(), "json: "))
	} else if decoder.More() {
		return outcome, errors.New("the line holds more than one outcome")
	}
	return outcome, outcome.Check()
}
