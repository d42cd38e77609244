package ingest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/budget"
	"github.com/tailgate-ab/tailgate/internal/recorder"
)

const maxOutcomeBytes = 1 << 20

// Outcomes keeps the good lines of JSON Lines and says what is wrong with the
// others. Each experiment holds them for its own calls. After an error they can be sent again.
func (s *Service) Outcomes(memory *budget.Claim, experiments []*arms.Experiment, jsonl []byte) (receipt *Receipt, err error) {
	if len(experiments) == 0 {
		return readOutcomes(jsonl, func(*arms.Outcome) error { return nil })
	}
	for _, experiment := range experiments {
		if receipt, err = s.keepOutcomes(memory, experiment, jsonl); err != nil {
			return nil, err
		}
	}
	return receipt, nil
}

func (s *Service) keepOutcomes(memory *budget.Claim, experiment *arms.Experiment, jsonl []byte) (*Receipt, error) {
	draft, err := recorder.NewDraft(memory, experiment.ID, min(bytes.Count(jsonl, []byte("\n")), MaxBatchRows))
	if err != nil {
		return nil, err
	}
	defer draft.Close()
	receipt, err := readOutcomes(jsonl, draft.AddOutcome)
	if err != nil {
		return nil, err
	}
	return receipt, s.recorder.Commit(draft)
}

func readOutcomes(jsonl []byte, keep func(*arms.Outcome) error) (*Receipt, error) {
	var (
		receipt Receipt
		number  int
	)
	for line := range bytes.Lines(jsonl) {
		if number++; len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		if receipt.Accepted+receipt.Rejected == MaxBatchRows {
			return nil, ErrBatchTooLarge
		}
		outcome, err := parseOutcome(line)
		if err != nil {
			receipt.reject(number, err)
			continue
		}
		if err := keep(&outcome); err != nil {
			return nil, err
		}
		receipt.Accepted++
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
