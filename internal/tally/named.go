package tally

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
)

// maxTagNames is how many different tags an arm lists. Others can still be filtered by.
const maxTagNames = 64

// Named holds a value for each of a limited number of names. Past the limit it
// keeps those that sort first, whatever order they came in.
type Named[T any] struct {
	names  []string
	values []T
	// Overflowed is true when some names were left out.
	Overflowed bool
}

// All yields the names in order, with their values.
func (n *Named[T]) All() iter.Seq2[string, *T] {
	return func(yield func(string, *T) bool) {
		for i, name := range n.names {
			if !yield(name, &n.values[i]) {
				return
			}
		}
	}
}

// Get returns the name's value, or nil.
func (n *Named[T]) Get(name string) *T {
	// Among so few names, testing for equality beats a binary search.
	if i := slices.Index(n.names, name); i >= 0 {
		return &n.values[i]
	}
	return nil
}

// keep returns the name's value, made if missing, or nil when there is no room.
// The pointer holds until the next name is added.
func (n *Named[T]) keep(name string, limit int) *T {
	if value := n.Get(name); value != nil {
		return value
	}
	i, _ := slices.BinarySearch(n.names, name)
	if len(n.names) >= limit {
		n.Overflowed = true
		if i >= limit {
			return nil
		}
		n.names, n.values = n.names[:limit-1], n.values[:limit-1]
	}
	var empty T
	n.names, n.values = slices.Insert(n.names, i, strings.Clone(name)), slices.Insert(n.values, i, empty)
	return &n.values[i]
}

// limited is a Named with its limit, as the value of a field.
type limited[T any] struct {
	*Named[T]
	limit   int
	valueOf func(*T) value
}

func (n limited[T]) merge(from value) {
	other := from.(limited[T])
	n.Overflowed = n.Overflowed || other.Overflowed
	for name, more := range other.All() {
		if into := n.keep(name, n.limit); into != nil {
			n.valueOf(into).merge(n.valueOf(more))
		}
	}
}

func (n limited[T]) encode(b []byte) []byte {
	b = appendCount(appendFlag(b, n.Overflowed), len(n.names))
	for name, item := range n.All() {
		b = n.valueOf(item).encode(appendName(b, name))
	}
	return b
}

func (n limited[T]) decode(in *decoder) {
	n.Overflowed = in.flag()
	for range in.count(n.limit - len(n.names)) {
		n.valueOf(n.keep(in.name(), n.limit)).decode(in)
	}
}

// TagValues counts calls by the value of one tag.
type TagValues struct {
	// The counts are behind pointers because assigning to a map would replace its
	// key with the call's own string.
	Calls map[string]*int64
	// TooMany is true, and Calls empty, past arms.MaxTagValues values.
	TooMany bool
}

func (d *Detail) addTags(tags map[string]string) {
	for name, value := range tags {
		if values := d.Tags.keep(name, maxTagNames); values != nil {
			values.add(value, 1)
		}
	}
}

func (v *TagValues) add(value string, calls int64) {
	switch count := v.Calls[value]; {
	case count != nil:
		*count += calls
	case v.TooMany || len(v.Calls) == arms.MaxTagValues:
		*v = TagValues{TooMany: true}
	case v.Calls == nil:
		v.Calls = map[string]*int64{strings.Clone(value): new(calls)}
	default:
		v.Calls[strings.Clone(value)] = new(calls)
	}
}

// Merge adds the other's counts.
func (v *TagValues) Merge(other *TagValues) {
	if other.TooMany {
		*v = TagValues{TooMany: true}
	}
	for value, calls := range other.Calls {
		v.add(value, *calls)
	}
}

func (v *TagValues) merge(other value) { v.Merge(other.(*TagValues)) }

func (v *TagValues) encode(b []byte) []byte {
	b = appendCount(appendFlag(b, v.TooMany), len(v.Calls))
	for _, value := range sortedNames(v.Calls) {
		b = appendCount(appendName(b, value), *v.Calls[value])
	}
	return b
}

func (v *TagValues) decode(in *decoder) {
	v.TooMany = in.flag()
	for range in.count(arms.MaxTagValues) {
		v.add(in.name(), int64(in.number(maxCount)))
	}
}

func sortedNames[T any](byName map[string]T) []string { return slices.Sorted(maps.Keys(byName)) }
