package arms

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
)

// FieldError is a fault in one field of an experiment or a provider.
type FieldError struct {
	Field   string // like "arms[1].weight"
	Problem string
}

func (e *FieldError) Error() string { return e.Field + ": " + e.Problem }

func fieldError(field, format string, args ...any) error {
	return &FieldError{Field: field, Problem: fmt.Sprintf(format, args...)}
}

// The name of an experiment or an app is one segment of a URL.
var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

func isName(name string) bool { return len(name) <= MaxNameBytes && namePattern.MatchString(name) }

func badName(field, name string) error {
	return fieldError(field, "%.40q must be 1 to %d letters, digits, dots, dashes or underscores, starting with a letter or digit", name, MaxNameBytes)
}

// Check returns the first fault, as a *FieldError, of an experiment whose
// defaults are set.
func (e *Experiment) Check() error {
	switch {
	case !isName(e.Name):
		return badName("name", e.Name)
	case !isName(e.AppName()):
		return badName("app", e.App)
	case e.Interface != Streaming && e.Interface != Blocking:
		return fieldError("interface", "%q must be streaming or blocking", e.Interface)
	case e.Assignment != Hashed && e.Assignment != External:
		return fieldError("assignment", "%q must be hash or external", e.Assignment)
	case e.Observational && e.Assignment != External:
		return fieldError("observational", "needs assignment: external, since Tailgate's own split is always planned")
	case e.Primary.Statistic == Typical:
		return fieldError("primary", "must be a percentile: typical exists only for paired data")
	case time.Duration(e.Timeout) > MaxTimeout:
		return fieldError("timeout", "%s is more than the limit of %s", e.Timeout, Duration(MaxTimeout))
	case e.FirstTokenTimeout > e.Timeout:
		return fieldError("first_token_timeout", "%s is longer than the timeout of %s", e.FirstTokenTimeout, e.Timeout)
	case time.Duration(e.TurnGap) > MaxTimeout:
		return fieldError("turn_gap", "%s is more than the limit of %s", e.TurnGap, Duration(MaxTimeout))
	case e.IdleTimeout > e.Timeout:
		return fieldError("idle_timeout", "%s is longer than the timeout of %s", e.IdleTimeout, e.Timeout)
	}
	return cmp.Or(
		checkField("description", e.Description, MaxTextBytes), checkField("seed", e.Seed, MaxValueBytes),
		e.Match.check(), e.checkGuardrails(), e.checkArms(), e.checkTraffic(), e.checkState(),
	)
}

// CheckZeros refuses a zero that someone wrote, and that would quietly become the default.
// Call it before SetDefaults.
func (e *Experiment) CheckZeros(written func(key string) bool) error {
	switch {
	case e.Timeout == 0 && written("timeout"):
		return fieldError("timeout", "cannot be 0, since every call needs an end: leave it out for %s", DefaultTimeout)
	case e.TurnGap == 0 && written("turn_gap"):
		return fieldError("turn_gap", "cannot be 0: leave it out for %s", DefaultTurnGap)
	case e.ShadowLimit == 0 && written("shadow_limit"):
		return fieldError("shadow_limit", "cannot be 0: leave it out for %d, or pause the experiment to send no copies", DefaultShadowLimit)
	}
	return nil
}

func (e *Experiment) checkTraffic() error {
	switch coverage := e.Coverage(); {
	case !(coverage >= 0 && coverage <= 1):
		return fieldError("traffic", "%s must be from 0%% to 100%%", Share(coverage))
	case coverage < 1 && e.Assignment == External:
		return fieldError("traffic", "cannot be set with assignment: external, where the app chooses who takes part")
	case e.ShadowLimit < 0:
		return fieldError("shadow_limit", "%d must be a number of copies above 0", e.ShadowLimit)
	case e.Shadow && e.Assignment == External:
		return fieldError("shadow", "cannot be set with assignment: external, since every user gets the control")
	case e.Shadow && e.Provider == "":
		return fieldError("shadow", "needs a provider, since only a proxied call can be copied")
	case e.Shadow && len(e.Arms) < 2:
		return fieldError("shadow", "needs an arm to send copies to, besides the control")
	case e.Shadow || coverage == 0 || e.Assignment == External:
		return nil
	}
	for i, share := range e.Shares() {
		if share > 0 && share*e.Coverage() < 1.0/buckets-1e-12 {
			return fieldError("traffic", "%s leaves %q under 0.01%% of the units, the smallest share that can be assigned", e.Traffic, e.Arms[i].Name)
		}
	}
	return nil
}

func (e *Experiment) checkGuardrails() error {
	if len(e.Guardrails) > MaxGuardrails {
		return fieldError("guardrails", "%d rules are more than the limit of %d", len(e.Guardrails), MaxGuardrails)
	}
	for i, rule := range e.Guardrails {
		if rule.Measure.Statistic == Typical {
			return fieldError(fmt.Sprintf("guardrails[%d]", i), "must use a percentile: typical exists only for paired data")
		}
	}
	return nil
}

func (e *Experiment) checkState() error {
	switch {
	case !slices.Contains([]State{"", StateRunning, StatePaused, StateFinished}, e.State):
		return fieldError("state", "%q must be running, paused or finished", e.State)
	case e.State == StateFinished && e.Arm(e.Winner) == nil:
		return fieldError("winner", "a finished experiment serves one of its arms (%s), and %q is not one", list(e.ArmNames()), e.Winner)
	case e.State != StateFinished && e.Winner != "":
		return fieldError("winner", "only a finished experiment has one")
	}
	return nil
}

func (e *Experiment) checkArms() error {
	if len(e.Arms) == 0 || len(e.Arms) > MaxArms {
		return fieldError("arms", "there must be 1 to %d arms, not %d", MaxArms, len(e.Arms))
	}
	for i := range e.Arms {
		arm, field := &e.Arms[i], fmt.Sprintf("arms[%d].", i)
		if err := arm.check(field); err != nil {
			return err
		}
		if e.Arm(arm.Name) != arm {
			return fieldError(field+"name", "two arms are named %q", arm.Name)
		}
		if (arm.Weight == nil) != (e.Control().Weight == nil) {
			return fieldError(field+"weight", "give every arm a weight, or none for an even split")
		}
	}
	if e.totalWeight() == 0 {
		return fieldError("arms[0].weight", "every weight is 0")
	}
	for i, share := range e.Shares() {
		if share > 0 && share < 0.0001 && e.Assignment == Hashed {
			return fieldError(fmt.Sprintf("arms[%d].weight", i), "is under 0.01%% of the total, the smallest share that can be assigned")
		}
	}
	return nil
}

func (a *Arm) check(field string) error {
	switch {
	case a.Name == "" || a.Name != strings.TrimSpace(a.Name) || strings.ContainsFunc(a.Name, unicode.IsControl):
		return fieldError(field+"name", "%.40q must be one line of text, with no space at either end", a.Name)
	case !inRange(a.weight()):
		return fieldError(field+"weight", "%g must be between 0 and 1e9", a.weight())
	case a.System != nil && a.SystemReplace != nil:
		return fieldError(field+"system_replace", "cannot be set together with system, which replaces the whole prompt")
	case a.SystemReplace != nil && a.SystemReplace.Find == "":
		return fieldError(field+"system_replace.find", "is empty")
	case a.Params["stream"] != nil:
		return fieldError(field+"params.stream", "cannot be changed: the app's SDK would not understand the reply")
	case a.Price != nil && (!inRange(a.Price.Input) || !inRange(a.Price.Output) || !inRange(a.Price.OfCached()) || !inRange(a.Price.OfCacheWrite())):
		return fieldError(field+"price", "must be between 0 and 1e9")
	}
	var system Text
	if a.System != nil {
		system = *a.System
	}
	var swap Replacement
	if a.SystemReplace != nil {
		swap = *a.SystemReplace
	}
	return cmp.Or(
		checkField(field+"name", a.Name, MaxNameBytes), checkField(field+"model", a.Model, MaxValueBytes),
		checkField(field+"system", system, MaxTextBytes), checkField(field+"system_append", a.SystemAppend, MaxTextBytes),
		checkField(field+"system_replace.find", swap.Find, MaxTextBytes), checkField(field+"system_replace.with", swap.With, MaxTextBytes),
		checkFree(field+"params", a.Params), checkFree(field+"vars", a.Vars),
	)
}

// checkFree bounds values whose shape is the user's own.
func checkFree(field string, values map[string]json.RawMessage) error {
	size := 0
	for key, value := range values {
		if size += len(key) + len(value); size > MaxTextBytes {
			return fieldError(field, "is larger than the limit of %d MiB", MaxTextBytes>>20)
		}
		tokens := json.NewDecoder(bytes.NewReader(value))
		for depth := 0; ; {
			token, err := tokens.Token()
			if err != nil {
				break
			}
			switch token {
			case json.Delim('{'), json.Delim('['):
				depth++
			case json.Delim('}'), json.Delim(']'):
				depth--
			}
			if depth > MaxNesting {
				return fieldError(field, "is nested more deeply than the limit of %d levels", MaxNesting)
			}
		}
	}
	return nil
}

func inRange(n float64) bool { return n >= 0 && n <= 1e9 }

func checkField[T ~string](field string, text T, limit int) error {
	if err := checkText("it", string(text), limit); err != nil {
		return &FieldError{Field: field, Problem: err.Error()}
	}
	return nil
}
