package form

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
)

func showTags(e *arms.Experiment) string {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(e.Match.Tags)) {
		lines = append(lines, name+"="+e.Match.Tags[name])
	}
	return strings.Join(lines, "\n")
}

func readTags(e *arms.Experiment, text string) (err error) {
	e.Match.Tags, err = arms.ParseTags(strings.Split(text, "\n"), "=")
	return err
}

// The field's label has the percent sign.
func showTraffic(e *arms.Experiment) string {
	if e.Traffic == nil {
		return ""
	}
	return strings.TrimSuffix(e.Traffic.String(), "%")
}

func readTraffic(e *arms.Experiment, text string) error {
	if e.Traffic, text = nil, strings.TrimSpace(text); text == "" {
		return nil
	}
	return own(&e.Traffic).UnmarshalText([]byte(strings.TrimSuffix(text, "%") + "%"))
}

func showShadowLimit(e *arms.Experiment) string {
	if e.ShadowLimit == 0 {
		return ""
	}
	return strconv.Itoa(e.ShadowLimit)
}

func readShadowLimit(e *arms.Experiment, text string) (err error) {
	if e.ShadowLimit, text = 0, strings.TrimSpace(text); text == "" {
		return nil
	}
	if e.ShadowLimit, err = strconv.Atoi(text); err != nil {
		return fmt.Errorf("%.40q is not a whole number, like 10000", text)
	}
	return nil
}

func showGuardrails(e *arms.Experiment) string {
	lines := make([]string, len(e.Guardrails))
	for i, rule := range e.Guardrails {
		lines[i] = rule.String()
	}
	return strings.Join(lines, "\n")
}

func readGuardrails(e *arms.Experiment, text string) error {
	e.Guardrails = nil
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		rule, err := arms.ParseRule(line)
		if err != nil {
			return err
		}
		e.Guardrails = append(e.Guardrails, rule)
	}
	return nil
}

func showNumber(n *float64) string {
	if n == nil {
		return ""
	}
	return strconv.FormatFloat(*n, 'f', -1, 64)
}

func readWeight(a *arms.Arm, text string) error {
	if a.Weight = nil; strings.TrimSpace(text) == "" {
		return nil
	}
	weight, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil {
		return fmt.Errorf("%.40q is not a number", text)
	}
	a.Weight = &weight
	return nil
}

func showPrice(a *arms.Arm) string {
	if a.Price == nil {
		return ""
	}
	parts := []string{showNumber(&a.Price.Input), showNumber(&a.Price.Output), showNumber(a.Price.Cached), showNumber(a.Price.CacheWrite)}
	if a.Price.CacheWrite != nil {
		parts[2] = showNumber(new(a.Price.OfCached()))
	}
	return strings.TrimRight(strings.Join(parts, " / "), " /")
}

func readPrice(a *arms.Arm, text string) error {
	if a.Price = nil; strings.TrimSpace(text) == "" {
		return nil
	}
	fault := fmt.Errorf("%.40q is not two to four prices, like 1.25 / 10 / 0.125", text)
	var prices []float64
	for part := range strings.SplitSeq(text, "/") {
		price, err := strconv.ParseFloat(strings.Trim(part, " $"), 64)
		if err != nil {
			return fault
		}
		prices = append(prices, price)
	}
	if len(prices) < 2 || len(prices) > 4 {
		return fault
	}
	a.Price = &arms.Price{Input: prices[0], Output: prices[1]}
	if len(prices) > 2 {
		a.Price.Cached = &prices[2]
	}
	if len(prices) > 3 {
		a.Price.CacheWrite = &prices[3]
	}
	return nil
}

// The ways to change the system prompt, of which an arm has at most one.
const (
	wholePrompt = "whole"
	onePassage  = "passage"
)

func showPromptChange(a *arms.Arm) string {
	switch {
	case a.System != nil:
		return wholePrompt
	case a.SystemReplace != nil:
		return onePassage
	}
	return ""
}

// keepPromptChange drops what was typed into the fields of a way not chosen.
func keepPromptChange(a *arms.Arm, chosen string) {
	system, passage := own(&a.System), own(&a.SystemReplace)
	a.System, a.SystemReplace = nil, nil
	switch chosen {
	case wholePrompt:
		a.System = system
	case onePassage:
		a.SystemReplace = passage
	}
}
