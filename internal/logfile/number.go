package logfile

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/tidwall/gjson"
	"golang.org/x/text/unicode/norm"

	"github.com/tailgate-ab/tailgate/arms"
)

// numbers reads a file's numbers, which all have the same decimal mark.
type numbers struct {
	mark byte // '.' or ',', and 0 until some number has shown which
	// pointIsUsual: 1.234 can be taken as a decimal, as it can in JSON and where
	// commas separate the cells.
	pointIsUsual bool
}

var (
	eitherWay  = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}[.,]\d{3}$`)
	wellFormed = map[byte]*regexp.Regexp{
		'.': regexp.MustCompile(`^[-+]?([1-9]\d{0,2}([, '’_]\d{3})+|\d*)(\.\d*)?([eE][-+]?\d+)?$`),
		',': regexp.MustCompile(`^[-+]?([1-9]\d{0,2}([. '’_]\d{3})+|\d*)(,\d*)?([eE][-+]?\d+)?$`),
	}
	ungrouped = map[byte]*strings.Replacer{
		'.': strings.NewReplacer(",", "", " ", "", "'", "", "’", "", "_", ""),
		',': strings.NewReplacer(",", ".", ".", "", " ", "", "'", "", "’", "", "_", ""),
	}
	markNames = map[byte]string{'.': "point", ',': "comma"}
)

// observe settles the decimal mark if this cell shows it. A count has no
// fraction, so there even 1,234 does.
func (n *numbers) observe(cell string, isCount bool) {
	if n.mark != 0 {
		return
	}
	digits, _ := splitQuantity(cell)
	at := strings.LastIndexAny(digits, ".,")
	if at < 0 {
		return
	}
	last := digits[at]
	other := '.' + ',' - last
	switch {
	case eitherWay.MatchString(digits):
		if isCount && !strings.HasSuffix(digits, "000") {
			n.mark = other
		}
	case wellFormed[last].MatchString(digits):
		n.mark = last
	case wellFormed[other].MatchString(digits):
		n.mark = other
	}
}

// parse returns a cell's number, and the unit written beside it.
func (n *numbers) parse(cell string) (number float64, unit string, err error) {
	if number, ok := n.parsePlain(cell); ok {
		return number, "", nil
	}
	n.observe(cell, false)
	digits, unit := splitQuantity(cell)
	if n.mark == 0 && eitherWay.MatchString(digits) && (!n.pointIsUsual || strings.Contains(digits, ",")) {
		return 0, "", unsettled(fmt.Sprintf("%q could have a decimal mark or a thousands separator: add --decimal point or --decimal comma", cell))
	}
	mark := cmp.Or(n.mark, '.')
	number, err = strconv.ParseFloat(ungrouped[mark].Replace(digits), 64)
	if err == nil && wellFormed[mark].MatchString(digits) {
		return number, unit, nil
	}
	if length, err := time.ParseDuration(cell); err == nil {
		return float64(length), "ns", nil
	}
	if n.mark != 0 && digits != "" && wellFormed['.'+','-mark].MatchString(digits) {
		return 0, "", fmt.Errorf("%.40q is not written with a decimal %s, as the other numbers are", cell, markNames[mark])
	}
	return 0, "", fmt.Errorf("%.40q is not a number", cell)
}

// parsePlain is the quick way, for digits and the decimal mark. Up to 15 digits,
// both sides of its division are exact, so the result is correctly rounded.
func (n *numbers) parsePlain(cell string) (float64, bool) {
	var digits uint64
	fraction := 0
	for i := range len(cell) {
		switch c := cell[i]; {
		case c >= '0' && c <= '9':
			digits = digits*10 + uint64(c-'0')
		case c == n.mark && c != 0 && fraction == 0 && i < len(cell)-1:
			fraction = len(cell) - 1 - i
		default:
			return 0, false
		}
	}
	if len(cell) > 15 {
		number, err := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64)
		return number, err == nil
	}
	return float64(digits) / math.Pow10(fraction), cell != ""
}

func bareNumber(cell string) (float64, bool) {
	number, err := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64)
	return number, err == nil
}

// stopwatch is how Python, pandas and Postgres write a length of time.
var stopwatch = regexp.MustCompile(`^(?:0 days )?(\d+):(\d\d):(\d\d(?:\.\d+)?)$`)

// splitQuantity splits "350 ms", "0:00:00.35", and the object {"value": 350, "unit": "ms"}.
func splitQuantity(cell string) (digits, unit string) {
	if strings.HasPrefix(cell, "{") {
		return gjson.Get(cell, "value").Raw, gjson.Get(cell, "unit").Str
	}
	if strings.Contains(cell, ":") && stopwatch.MatchString(cell) {
		if length, err := time.ParseDuration(stopwatch.ReplaceAllString(cell, "${1}h${2}m${3}s")); err == nil {
			return strconv.FormatInt(int64(length), 10), "ns"
		}
	}
	cell = norm.NFKC.String(cell)
	digits = strings.TrimRightFunc(cell, unicode.IsLetter)
	return strings.TrimSpace(digits), strings.ToLower(cell[len(digits):])
}

// sum adds up a row's terms, in milliseconds if they are times. It is unknown when any term is.
func (n *numbers) sum(terms []term, isTime bool, cells []string) (sum arms.Maybe[float64], err error) {
	for i := range terms {
		cell := terms[i].of(cells)
		if isNull(cell) {
			return arms.Maybe[float64]{}, nil
		}
		number, unit, err := n.parse(cell)
		if err == nil && isTime {
			number, err = toMilliseconds(number, unit, terms[i].scale)
		} else if err == nil && unit != "" && unit != "tokens" {
			err = fmt.Errorf("%.40q is not a number", cell)
		}
		if err != nil {
			return arms.Maybe[float64]{}, err
		}
		sum = arms.Some(sum.Value + number)
	}
	return sum, nil
}

func toMilliseconds(number float64, ownUnit string, scale float64) (float64, error) {
	if ownUnit != "" {
		if scale = timeUnits[ownUnit]; scale == 0 {
			return 0, fmt.Errorf("%.20q is not a unit of time", ownUnit)
		}
	}
	switch scale {
	case 0:
		return 0, unsettled(fmt.Sprintf("%g has no unit of time: add --time-unit s or --time-unit ms", number))
	case 1:
		return number, nil
	}
	return math.Round(number*scale*1e6) / 1e6, nil // without the noise that scaling leaves
}

// unsettled is a question about the whole file that only a flag can answer.
// Skipping the rows that raise it would bias the result.
type unsettled string

func (u unsettled) Error() string { return string(u) }
