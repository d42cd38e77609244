package api

import (
	"encoding/json"
	"fmt"
	"iter"
	"net/http"

	"github.com/labstack/echo/v4"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// maxItems bounds the items in all the lists of a body that is decoded whole.
// The body's size does not: an empty span takes two bytes to send and 200 to hold.
const maxItems = 1_000_000

var errTooManyItems = echo.NewHTTPError(http.StatusRequestEntityTooLarge,
	fmt.Sprintf("the body's lists hold more than %d items in all; nothing was stored", maxItems))

func unmarshalBounded(body []byte, into any) error {
	if json.Valid(body) {
		if items, fields := jsonItems(body); items+fields > maxItems {
			return fmt.Errorf("the body holds more than %d items and fields in all", maxItems)
		}
	}
	return json.Unmarshal(body, into)
}

// jsonItems counts the items of every array, an empty one as one, and the fields
// of every object. The JSON must be valid.
func jsonItems(body []byte) (items, fields int) {
	var open []byte // the brackets around this place
	for _, char := range outsideStrings(body) {
		switch char {
		case ':':
			fields++
		case '}', ']':
			open = open[:len(open)-1]
		case '{', '[':
			open = append(open, char)
			fallthrough
		case ',':
			if open[len(open)-1] == '[' {
				items++
			}
		}
	}
	return items, fields
}

// outsideStrings yields the bytes of valid JSON that are no part of a string, with their places.
func outsideStrings(body []byte) iter.Seq2[int, byte] {
	return func(yield func(int, byte) bool) {
		for i := 0; i < len(body); i++ {
			if body[i] != '"' {
				if !yield(i, body[i]) {
					return
				}
				continue
			}
			for i++; body[i] != '"'; i++ {
				if body[i] == '\\' {
					i++
				}
			}
		}
	}
}

// oldScopeSpans is a field that OTLP has retired, and that pdata still reads as scope_spans.
const oldScopeSpans = 1000

// protobufItems counts the items of every repeated field. It is not ok for a
// message that is malformed or nested too deep.
func protobufItems(body []byte, message protoreflect.MessageDescriptor, depth int) (items int, ok bool) {
	for len(body) > 0 {
		number, kind, size := protowire.ConsumeField(body)
		if size < 0 || depth > protowire.DefaultRecursionLimit {
			return 0, false
		}
		field := message.Fields().ByNumber(number)
		if number == oldScopeSpans {
			field = message.Fields().ByName("scope_spans")
		}
		if field != nil && field.IsList() {
			items++
		}
		if field != nil && field.Message() != nil && kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(body)
			inner, _ := protowire.ConsumeBytes(body[tagSize:])
			within, ok := protobufItems(inner, field.Message(), depth+1)
			if !ok {
				return 0, false
			}
			items += within
		}
		body = body[size:]
	}
	return items, true
}
