package arms

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

const (
	maxAttempt = 1000
	// maxClockError bounds how far ahead a call may be dated, since one such call would stretch a timeline for good.
	maxClockError = 366 * 24 * time.Hour
)

// neverTooLate spares nearly every call a reading of the clock.
var neverTooLate = time.Now().Add(maxClockError / 2)

// Check returns the first reason to refuse an ended call from outside.
func (c *Call) Check() error {
	if c.StartedAt.After(neverTooLate) && time.Until(c.StartedAt) > maxClockError {
		return fmt.Errorf("started_at is in the year %d, more than a year in the future", c.StartedAt.Year())
	}
	return c.CheckStorable()
}

// CheckStorable is Check for a call that was taken in already, whatever the clock now says.
func (c *Call) CheckStorable() error {
	switch {
	case c.Arm == "":
		return errors.New("arm is missing")
	case !slices.Contains(Endings, c.Ending):
		return fmt.Errorf("ending %q is not one of %s", c.Ending, list(Endings))
	case c.Deadline != "" && !slices.Contains(Deadlines, c.Deadline):
		return fmt.Errorf("deadline %q is not one of %s", c.Deadline, list(Deadlines))
	case c.Ending == OK && !c.TTFT.Known && !c.FirstAnswer.Known && !c.Total.Known && !c.E2E.Known:
		return errors.New("a finished call needs one of ttft_ms, first_answer_ms, total_ms and e2e_ms")
	case c.Attempt < 0 || c.Attempt > maxAttempt:
		return fmt.Errorf("attempt %d is not between 0 and %d", c.Attempt, maxAttempt)
	case c.Phase < 0 || c.Phase > MaxPhases:
		return fmt.Errorf("phase %d is not between 1 and %d", c.Phase, MaxPhases)
	case !c.StartedAt.IsZero() && (c.StartedAt.Year() < 1970 || c.StartedAt.Year() > 2200):
		return fmt.Errorf("started_at is in the year %d, outside 1970 to 2200", c.StartedAt.Year())
	}
	return cmp.Or(
		checkText("id", c.ID, MaxValueBytes), checkText("arm", c.Arm, MaxNameBytes),
		CheckUnit(c.Unit), CheckTurn(c.Turn), checkText("model", c.Model, MaxValueBytes),
		checkText("finish_reason", c.FinishReason, MaxValueBytes), checkText("source", string(c.Source), MaxNameBytes),
		c.checkMetrics(), checkTime("timeout_ms", c.Timeout),
		checkCount("cached_tokens", c.CachedTokens), checkCount("cache_write_tokens", c.CacheWriteTokens),
		checkCount("reasoning_tokens", c.ReasoningTokens), checkCount("request_bytes", c.RequestBytes),
		checkCount("status", c.Status), checkCount("in_flight", c.InFlight),
		CheckTags(c.Tags), checkLaterFacts(c.E2E, c.Stages, c.Score),
	)
}

// Check returns the first reason why the outcome cannot be stored.
func (o *Outcome) Check() error {
	if o.ID == "" {
		return errors.New("id is missing")
	}
	if !o.E2E.Known && !o.Score.Known && len(o.Stages) == 0 {
		return errors.New("an outcome needs one of e2e_ms, stages and score")
	}
	return cmp.Or(checkText("id", o.ID, MaxValueBytes), checkLaterFacts(o.E2E, o.Stages, o.Score))
}

func (c *Call) checkMetrics() error {
	for i := range MetricTable {
		spec := &MetricTable[i]
		switch value := spec.Of(c); {
		case spec.Unit == InMilliseconds && !isTime(value):
			return checkTime(spec.Field(), value)
		case spec.Unit == InTokens && value.Known && (value.Value < 0 || value.Value > MaxTokens):
			return fmt.Errorf("%s is %.0f, not a count between 0 and %d", spec.Field(), value.Value, MaxTokens)
		}
	}
	return nil
}

// CheckUnit reports a unit that cannot be stored.
func CheckUnit(unit string) error { return checkText("unit", unit, MaxValueBytes) }

// Storable turns a name that a record could not hold into its digest, so that it
// never fails a call and names stay apart.
func Storable(name string) string {
	if CheckUnit(name) == nil {
		return name
	}
	return digest(name)
}

// StoredUnit returns the digest of a unit that may be an email address, and any
// other as it is. Arms are assigned by the unit that the app sent.
func StoredUnit(unit string) string {
	if strings.Contains(unit, "@") {
		return digest(unit)
	}
	return unit
}

func digest(name string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(name))) }

// CheckTurn reports a turn's id that cannot be stored.
func CheckTurn(turn string) error { return checkText("turn", turn, MaxValueBytes) }

// CheckTags reports tags that cannot be stored.
func CheckTags(tags map[string]string) error {
	if len(tags) > MaxTags {
		return fmt.Errorf("%d tags are more than the limit of %d", len(tags), MaxTags)
	}
	for name, value := range tags {
		if err := CheckTag(name, value); err != nil {
			return err
		}
	}
	return nil
}

// CheckTag reports a tag that cannot be stored.
func CheckTag(name, value string) error {
	if name == "" {
		return errors.New("a tag has no name")
	}
	if err := checkText("a tag's name", name, MaxNameBytes); err != nil {
		return err
	}
	if err := checkText("its value", value, MaxValueBytes); err != nil {
		return fmt.Errorf("tag %q: %w", name, err)
	}
	return nil
}

func checkLaterFacts(e2e Maybe[float64], stages map[string]float64, score Maybe[float64]) error {
	if len(stages) > MaxStages {
		return fmt.Errorf("%d stages are more than the limit of %d", len(stages), MaxStages)
	}
	for name, ms := range stages {
		if name == "" {
			return errors.New("a stage has no name")
		}
		if err := cmp.Or(checkText("its name", name, MaxNameBytes), checkTime("its time", Some(ms))); err != nil {
			return fmt.Errorf("stage %.40q: %w", name, err)
		}
	}
	// The bound keeps sums of squares finite.
	if score.Known && !(math.Abs(score.Value) <= 1e12) {
		return fmt.Errorf("score %g is not between -1e12 and 1e12", score.Value)
	}
	return checkTime("e2e_ms", e2e)
}

func checkText(field, text string, limit int) error {
	if len(text) > limit {
		return fmt.Errorf("%s is %d bytes long, and the limit is %d", field, len(text), limit)
	}
	if !utf8.ValidString(text) || strings.IndexByte(text, 0) >= 0 {
		return fmt.Errorf("%s is not valid UTF-8 text", field)
	}
	return nil
}

func isTime(ms Maybe[float64]) bool { return !ms.Known || ms.Value >= 0 && ms.Value <= MaxCallMs }

func checkTime(field string, ms Maybe[float64]) error {
	if isTime(ms) {
		return nil
	}
	return fmt.Errorf("%s is %g, not a time between 0 and 30 days", field, ms.Value)
}

func checkCount(field string, n Maybe[int64]) error {
	if n.Known && (n.Value < 0 || n.Value > MaxTokens) {
		return fmt.Errorf("%s is %d, not a count between 0 and %d", field, n.Value, MaxTokens)
	}
	return nil
}

func list[T ~string](names []T) string {
	texts := make([]string, len(names))
	for i, name := range names {
		texts[i] = string(name)
	}
	return strings.Join(texts, ", ")
}
