package ingest

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/tailgate-ab/tailgate/arms"
)

// customPrefixes are what emitters put before the attributes that an app gives them.
var customPrefixes = []string{"traceloop.association.properties.", "ai.settings.context.", "ai.telemetry.metadata."}

type attributes struct{ pcommon.Map }

// text returns the first of the keys that has a value; of a list, its first item.
func (a attributes) text(keys ...string) string {
	for _, key := range keys {
		value, ok := a.Get(key)
		if ok && value.Type() == pcommon.ValueTypeSlice {
			if ok = value.Slice().Len() > 0; ok {
				value = value.Slice().At(0)
			}
		}
		if ok && value.AsString() != "" {
			return value.AsString()
		}
	}
	return ""
}

// custom is text for keys that an app sets, directly or through its emitter.
func (a attributes) custom(keys ...string) string {
	if text := a.text(keys...); text != "" {
		return text
	}
	for key, value := range a.All() {
		if name := withoutPrefix(key); name != key && slices.Contains(keys, name) {
			return value.AsString()
		}
	}
	return ""
}

func withoutPrefix(key string) string {
	for _, prefix := range customPrefixes {
		key = strings.TrimPrefix(key, prefix)
	}
	return key
}

// number reads the first of the keys that has a value, whichever type it was sent as.
func (a attributes) number(scale float64, keys ...string) arms.Maybe[float64] {
	n, err := strconv.ParseFloat(a.text(keys...), 64)
	if err != nil || math.IsNaN(n) {
		return arms.Maybe[float64]{}
	}
	return arms.Some(n * scale)
}

func (a attributes) count(keys ...string) arms.Maybe[int64] {
	n := a.number(1, keys...)
	return arms.Maybe[int64]{Value: int64(n.Value), Known: n.Known}
}
