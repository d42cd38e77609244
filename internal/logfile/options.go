package logfile

import (
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/callfile"
)

// Options says how to read logs. The zero value reads what a file makes plain,
// and asks about the rest.
type Options struct {
	Columns  []string          // FIELD=NAME[:UNIT]
	Endings  []string          // [ENDING:]CONDITION
	Where    map[string]string // keep only the rows with these values in these columns
	Tags     []string          // columns to keep as tags
	TimeUnit string            // of times whose column names none
	Decimal  string            // "point" or "comma"; otherwise the file must show it
	Dates    string            // "dmy" or "mdy"; likewise
	SkipBad  bool              // leave out and count the rows that cannot be read
	// NeedIDs gives every call an id that no other has. Without it, calls that have a unit may lack one.
	NeedIDs bool
	Stdin   io.Reader // the file named "-"

	OneArm  bool          // a single arm is no mistake
	TurnGap arms.Duration // zero for the default
	Control string        // the arm to compare the others with
	Weights []arms.Arm    // the planned split, if there was one
}

// flags are the Options that need parsing.
type flags struct {
	columns   map[string]string // by field; empty leaves a field unread
	rules     []rule
	where     []condition
	timeScale float64
}

func parseFlags(o *Options) (*flags, error) {
	f := &flags{columns: map[string]string{}, timeScale: timeUnits[strings.ToLower(o.TimeUnit)]}
	if o.TimeUnit != "" && f.timeScale == 0 {
		return nil, fmt.Errorf("--time-unit %.20q is not one of s, ms, us and ns", o.TimeUnit)
	}
	for _, text := range o.Columns {
		name, spec, ok := strings.Cut(text, "=")
		field := strings.TrimSuffix(strings.ToLower(strings.TrimSpace(name)), "_ms")
		isTime := slices.Contains(timeFields, field)
		switch _, scale := cutUnit(spec); {
		case !ok || !slices.Contains(fieldNames, field):
			return nil, fmt.Errorf("--column %.60q must be FIELD=NAME[:UNIT], like total=latency:s. The fields are %s", text, strings.Join(slices.Sorted(slices.Values(fieldNames)), ", "))
		case f.names(field):
			return nil, fmt.Errorf("--column %s is given twice", field)
		case scale != 0 && !isTime && !isMoment(field) || scale == spreadsheetDays && isTime:
			return nil, fmt.Errorf("--column %.60q: %s cannot have that unit", text, field)
		}
		f.columns[field] = strings.TrimSpace(spec)
	}
	for _, text := range o.Endings {
		parsed, err := parseRule(text)
		if err != nil {
			return nil, fmt.Errorf("--ending %.60q: %w", text, err)
		}
		f.rules = append(f.rules, parsed)
	}
	for _, name := range slices.Sorted(maps.Keys(o.Where)) {
		parsed, err := parseCondition(name + "=" + o.Where[name])
		if err != nil {
			return nil, fmt.Errorf("--where: %w", err)
		}
		f.where = append(f.where, parsed)
	}
	return f, nil
}

// names reports whether a --column speaks for the field.
func (f *flags) names(field string) bool {
	_, given := f.columns[field]
	return given
}

// look reports whether a column would be read, and as a latency.
func (f *flags) look(name string) (known, latency bool) {
	field, key := usual(name).field, squash(name)
	for named, spec := range f.columns {
		for _, term := range append(strings.Split(spec, "+"), spec) {
			if column, _ := cutUnit(term); key != "" && squash(column) == key {
				field = named
			}
		}
	}
	return field != "", isTiming(field)
}

var unitSuffix = regexp.MustCompile(`^(.*):\s*(\pL+)\s*$`)

// cutUnit splits "latency:s". A colon before any other word belongs to the name.
func cutUnit(spec string) (name string, scale float64) {
	if parts := unitSuffix.FindStringSubmatch(spec); parts != nil {
		if scale = timeUnits[squash(parts[2])]; squash(parts[2]) == "days" {
			scale = spreadsheetDays
		}
		if scale != 0 {
			spec = parts[1]
		}
	}
	return strings.TrimSpace(spec), scale
}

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
