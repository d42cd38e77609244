package logfile

import (
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/tailgate-ab/tailgate/internal/callfile"
)

// A condition tests the cell of one column.
type condition struct {
	name, operator, value string
}

var conditionSyntax = regexp.MustCompile(`^\s*(.+?)\s*(!=|>=|<=|==|=|>|<|~)\s*(.*?)\s*$`)

func parseCondition(text string) (condition, error) {
	parts := conditionSyntax.FindStringSubmatch(text)
	if parts == nil {
		return condition{}, fmt.Errorf("%.60q is not a condition like status_code!=200; the tests are =, !=, <, <=, >, >= and ~ (contains)", text)
	}
	c := condition{name: parts[1], operator: strings.Replace(parts[2], "==", "=", 1), value: norm.NFC.String(parts[3])}
	if _, ok := bareNumber(c.value); !ok && strings.ContainsAny(c.operator, "<>") {
		return condition{}, fmt.Errorf("%s needs a number after it", c.operator)
	}
	return c, nil
}

func (c *condition) String() string { return c.name + c.operator + c.value }

func (c *condition) holds(cell string, style *numbers) bool {
	switch c.operator {
	case "=":
		return c.equals(cell)
	case "!=":
		return !c.equals(cell)
	case "~":
		return strings.Contains(strings.ToLower(cell), strings.ToLower(c.value))
	}
	limit, _ := bareNumber(c.value)
	if isNull(cell) {
		return false
	}
	number, _, err := style.parse(cell)
	if number == limit {
		return err == nil && strings.HasSuffix(c.operator, "=")
	}
	return err == nil && (number > limit) == (c.operator[0] == '>')
}

// equals takes 200.0 for 200, 1 and True for true, and any way to write "no value" for an empty one.
func (c *condition) equals(cell string) bool {
	if c.value == "" || c.value == "null" {
		return isNull(cell)
	}
	if strings.EqualFold(norm.NFC.String(cell), c.value) {
		return true
	}
	if c.value == "true" || c.value == "false" {
		truth, ok := callfile.ParseTruth(cell)
		return ok && truth == (c.value == "true")
	}
	return strings.TrimSuffix(cell, ".0") == c.value
}
