package store

import "slices"

// mark says that a unit was seen in an arm and in some segments. A final call's
// mark stays. Running and lost calls only hold theirs, because the record that
// replaces them may name another unit, arm or tag.
type mark struct {
	arm      int
	segments bitSet
	holds    int64 // how many calls hold it; 0 if it stays
}

// marks is all that is known of one unit. Each arm has at most one mark that stays.
type marks []mark

// hold adds m's holds, which may be negative, to those of its like.
func hold(held []mark, m mark) []mark {
	i := slices.IndexFunc(held, func(other mark) bool {
		return other.holds != 0 && other.arm == m.arm && other.segments == m.segments
	})
	if i < 0 {
		return append(held, m)
	}
	if held[i].holds += m.holds; held[i].holds == 0 {
		return slices.Delete(held, i, i+1)
	}
	return held
}

// with adds what was seen of the unit in one arm.
func (ms marks) with(arm int, final bitSet, held []mark) marks {
	if i := slices.IndexFunc(ms, func(m mark) bool { return m.arm == arm && m.holds == 0 }); i >= 0 {
		ms[i].segments |= final
		final = ms[i].segments
	} else if final != 0 {
		ms = append(ms, mark{arm: arm, segments: final})
	}
	for _, m := range held {
		ms = hold(ms, m)
	}
	// A hold within the mark that stays says nothing. Without them, a returning unit's row is not written.
	return slices.DeleteFunc(ms, func(m mark) bool { return m.arm == arm && m.holds != 0 && m.segments&^final == 0 })
}

// tell adds the unit to the ledger's counts, or with a change of -1 takes it out.
func (ms marks) tell(l *ledger, change int64) {
	var once, twice bitSet
	for arm, name := range l.Arms {
		var segments bitSet
		for _, m := range ms {
			if m.arm == arm {
				segments |= m.segments
			}
		}
		for position := range segments.all() {
			l.Segments[position].Units[name] += change
		}
		twice |= once & segments
		once |= segments
	}
	for position := range twice.all() {
		l.Segments[position].Crossovers += change
	}
}

const markBytes = 2 + 8 + 4

func (ms marks) encode() []byte {
	b := make([]byte, 0, len(ms)*markBytes)
	for _, m := range ms {
		b = bigEndian.AppendUint16(b, uint16(m.arm))
		b = bigEndian.AppendUint64(b, uint64(m.segments))
		b = bigEndian.AppendUint32(b, uint32(m.holds))
	}
	return b
}

func decodeMarks(b []byte) (ms marks) {
	for ; len(b) >= markBytes; b = b[markBytes:] {
		ms = append(ms, mark{int(bigEndian.Uint16(b)), bitSet(bigEndian.Uint64(b[2:])), int64(bigEndian.Uint32(b[10:]))})
	}
	return ms
}
