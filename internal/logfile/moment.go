package logfile

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"sync"
	"time"
)

// moments reads a file's dates and times. One without a zone is in UTC.
type moments struct {
	order  string   // of dates like 03/04/2027: "dmy" or "mdy", and empty until some date has shown which
	fitted []string // the layouts that did, which are tried first
}

var (
	slashedDate = regexp.MustCompile(`^(\d{1,2})[/-](\d{1,2})[/-]\d{2}`)
	dateLayouts = map[string][]string{
		"dmy": {"2/1/2006", "2-1-2006", "2/1/06"},
		"mdy": {"1/2/2006", "1-2-2006", "1/2/06"},
		"": {
			"2006-1-2", "2006/1/2", "2006.1.2", "2.1.2006", "2 Jan 2006", "2-Jan-2006", "2-Jan-06", "2 January 2006", "2/Jan/2006",
			"Jan 2, 2006", "Jan 2 2006", "January 2, 2006", "Mon, 2 Jan 2006", "2.1.06", "2006年1月2日",
		},
	}
	clockLayouts = []string{"15:04:05", "15:04", "3:04:05 PM", "3:04 PM", "3:04:05 pm", "3:04 pm", "3:04:05PM", "3:04pm"}
	// Abbreviations such as CST name several zones, so they are refused.
	zoneLayouts = []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " UTC", " GMT", " Z0700 UTC"}
)

// Numbers from here on are Unix times. Smaller ones are a stopwatch's, or a spreadsheet's days.
const earliestUnixSeconds = 1e8

// spreadsheetDays is the scale of a column of serial dates.
const spreadsheetDays = 86400e3

// observe settles the order of day and month if this cell shows it. It reports
// whether the cell needs that order and it is still unknown.
func (m *moments) observe(cell string) (ambiguous bool) {
	if m.order != "" {
		return false
	}
	parts := slashedDate.FindStringSubmatch(cell)
	if parts == nil {
		return false
	}
	first, _ := strconv.Atoi(parts[1]) // both are digits
	second, _ := strconv.Atoi(parts[2])
	switch {
	case first > 12:
		m.order = "dmy"
	case second > 12:
		m.order = "mdy"
	}
	return m.order == "" && first != second
}

func (m *moments) parse(cell string, scale float64) (time.Time, error) {
	for _, layout := range m.fitted {
		if t, err := time.Parse(layout, cell); err == nil {
			return t.UTC(), nil
		}
	}
	if number, ok := momentNumber(cell); ok {
		return fromNumber(number, scale)
	}
	if m.observe(cell) {
		return time.Time{}, unsettled(fmt.Sprintf("%.40q could have the day or the month first: add --dates dmy or --dates mdy", cell))
	}
	order := ""
	if slashedDate.MatchString(cell) {
		order = cmp.Or(m.order, "dmy") // 03/03/2027 reads the same either way
	}
	for _, layout := range layoutsByOrder()[order] {
		if t, err := time.Parse(layout, cell); err == nil {
			if order == "" || m.order != "" {
				m.fitted = append(m.fitted, layout)
			}
			return t.UTC(), nil
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a date and time like 2027-01-31 09:00:00+01:00; --column started_at= reads the file without them", cell)
}

var layoutsByOrder = sync.OnceValue(func() map[string][]string {
	layouts := map[string][]string{"": {time.RFC3339Nano, time.ANSIC, "20060102T150405Z0700", "Jan 2, 2006 @ 15:04:05"}}
	for order, dates := range dateLayouts {
		for _, zone := range zoneLayouts {
			for _, clock := range clockLayouts {
				for _, date := range dates {
					for _, between := range []string{" ", "T", ", ", ":"} {
						layouts[order] = append(layouts[order], date+between+clock+zone)
					}
				}
			}
		}
		layouts[order] = append(layouts[order], dates...)
	}
	return layouts
})

// momentNumber also reads a number that a spreadsheet has grouped. One so large shows its own decimal mark.
func momentNumber(cell string) (float64, bool) {
	if number, ok := bareNumber(cell); ok {
		return number, true
	}
	number, unit, err := new(numbers).parse(cell)
	return number, err == nil && unit == ""
}

// fromNumber needs no unit for a Unix time, whose size shows it.
func fromNumber(number, scale float64) (time.Time, error) {
	if scale == spreadsheetDays {
		const daysTo1970 = 25569
		return time.UnixMilli(int64(math.Round((number - daysTo1970) * scale))).UTC(), nil
	}
	if number >= 1e13 && number < 1e14 { // as a Unix time it would be centuries away
		if t, err := time.Parse("20060102150405", strconv.Itoa(int(number))); err == nil {
			return t, nil
		}
	}
	if !(number >= earliestUnixSeconds && number < 1e19) {
		return time.Time{}, fmt.Errorf("%g is not a Unix time; --column started_at=NAME:days reads a spreadsheet's days", number)
	}
	for number >= 1e11 {
		number /= 1000
	}
	return time.UnixMicro(int64(math.Round(number * 1e6))).UTC(), nil
}
