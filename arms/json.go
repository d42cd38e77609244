package arms

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
)

// jsonScalar matches a string, or a number with a fraction or an exponent.
var jsonScalar = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?\d+[.eE][\d.eE+-]*`)

// PlainJSON writes a value as compact JSON with one spelling for each string and
// number, and no needless escapes. Whole numbers keep every digit. Keys inside a
// raw value keep their order, since a model fills in a schema in that order.
func PlainJSON[T any](value T) string {
	return jsonScalar.ReplaceAllStringFunc(unescaped(value), func(scalar string) string {
		var text string
		if json.Unmarshal([]byte(scalar), &text) == nil {
			return unescaped(text)
		}
		if n, err := strconv.ParseFloat(scalar, 64); err == nil {
			return unescaped(n)
		}
		return scalar
	})
}

func unescaped[T any](value T) string {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // what is no JSON gives no text, and Check refuses it
	return strings.TrimSuffix(data.String(), "\n")
}
