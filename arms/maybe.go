package arms

import "encoding/json"

// Maybe is a number that may be unknown. The zero value is unknown and is null
// in JSON, so a missing measurement can never be mistaken for 0.
type Maybe[T int64 | float64] struct {
	Value T
	Known bool
}

// Some returns a known value.
func Some[T int64 | float64](value T) Maybe[T] { return Maybe[T]{Value: value, Known: true} }

// Or returns m if it is known, else other.
func (m Maybe[T]) Or(other Maybe[T]) Maybe[T] {
	if m.Known {
		return m
	}
	return other
}

// Float returns m as a real number.
func (m Maybe[T]) Float() Maybe[float64] { return Maybe[float64]{float64(m.Value), m.Known} }

// MarshalJSON writes the number, or null.
func (m Maybe[T]) MarshalJSON() ([]byte, error) {
	if !m.Known {
		return []byte("null"), nil
	}
	return json.Marshal(m.Value)
}

// UnmarshalJSON reads a number, or null.
func (m *Maybe[T]) UnmarshalJSON(data []byte) error {
	*m = Maybe[T]{Known: string(data) != "null"}
	return json.Unmarshal(data, &m.Value)
}
