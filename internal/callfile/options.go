package callfile

import (
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Options says how to read other people's files. The zero value reads what a
// file makes plain, and asks about the rest.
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
}

// options are Options, parsed.
type options struct {
	Options
	columns map[string]string // by field; empty leaves a field unread
	rules   []rule
	where   []condition
}

func parseOptions(given *Options) (*options, error) {
	o := &options{Options: *given, columns: map[string]string{}}
	if o.TimeUnit = strings.ToLower(o.TimeUnit); o.TimeUnit != "" && timeUnits[o.TimeUnit] == 0 {
		return nil, fmt.Errorf("--time-unit %.20q is not one of s, ms, us and ns", o.TimeUnit)
	}
	fields := slices.Concat(slices.Collect(maps.Keys(usualNames)), ownFields, []string{"ending"})
	slices.Sort(fields)
	for _, text := range o.Columns {
		name, spec, ok := strings.Cut(text, "=")
		field := strings.TrimSuffix(strings.ToLower(strings.TrimSpace(name)), "_ms")
		if !ok || !slices.Contains(fields, field) {
			return nil, fmt.Errorf("--column %.60q must be FIELD=NAME[:UNIT], like total=latency:s. The fields are %s", text, strings.Join(fields, ", "))
		}
		o.columns[field] = strings.TrimSpace(spec)
	}
	for _, text := range o.Endings {
		parsed, err := parseRule(text)
		if err != nil {
			return nil, fmt.Errorf("--ending %.60q: %w", text, err)
		}
		o.rules = append(o.rules, parsed)
	}
	for _, name := range slices.Sorted(maps.Keys(o.Where)) {
		parsed, err := parseCondition(name + "=" + o.Where[name])
		if err != nil {
			return nil, fmt.Errorf("--where: %w", err)
		}
		o.where = append(o.where, parsed)
	}
	return o, nil
}

// fieldOf returns the field that a column would be read as, if any.
func (o *options) fieldOf(name string) string {
	key := squash(name)
	for field, spec := range o.columns {
		for _, term := range append(strings.Split(spec, "+"), spec) {
			if named, _ := cutUnit(term); key != "" && squash(named) == key {
				return field
			}
		}
	}
	return usualField(name)
}

var unitSuffix = regexp.MustCompile(`^(.*):\s*(\pL+)\s*$`)

// cutUnit splits "latency:s". A colon before any other word belongs to the name.
func cutUnit(spec string) (name, unit string) {
	if parts := unitSuffix.FindStringSubmatch(spec); parts != nil {
		if unit = squash(parts[2]); timeUnits[unit] != 0 || unit == spreadsheetDays {
			return strings.TrimSpace(parts[1]), unit
		}
	}
	return strings.TrimSpace(spec), ""
}
