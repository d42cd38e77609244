package report

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/tailgate-ab/tailgate/arms"
)

// ErrorCause counts an arm's errors with one HTTP status, or with one finish reason.
type ErrorCause struct {
	Status       int    `json:"status,omitempty"`
	FinishReason string `json:"finish_reason,omitempty"`
	Calls        int64  `json:"calls"`
}

// errorCauses lists the commonest first. A status or a reason that means success explains no error.
func (s *armData) errorCauses() (causes []ErrorCause) {
	for reason, calls := range s.calls.ErrorReasons.All() {
		if !arms.Succeeded(reason, nil) {
			causes = append(causes, ErrorCause{FinishReason: reason, Calls: *calls})
		}
	}
	for label, calls := range s.calls.ErrorStatuses.All() {
		if status, _ := strconv.Atoi(label); status >= 300 {
			causes = append(causes, ErrorCause{Status: status, Calls: *calls})
		}
	}
	slices.SortStableFunc(causes, func(x, y ErrorCause) int { return cmp.Compare(y.Calls, x.Calls) })
	return causes
}
