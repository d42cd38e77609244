package store

import (
	"encoding/binary"
	"slices"
)

// unitArm says that a unit was seen in an arm and in some segments. A final call's
// unitArm stays. Running and lost calls only hold theirs, because the record that
// replaces them may name another unit, arm or tag.
type unitArm struct {
	arm      int
	segments bitSet
	holds    int64 // how many calls hold it; 0 if it stays
}

// unitArms is all that is known of one unit, stored as units.marks. Each arm has at most one entry that stays.
type unitArms []unitArm

// hold adds a's holds, which may be negative, to those of its like.
func hold(held []unitArm, a unitArm) []unitArm {
	i := slices.IndexFunc(held, func(other unitArm) bool {
		return other.holds != 0 && other.arm == a.arm && other.segments == a.segments
	})
	if i < 0 {
		return append(held, a)
	}
	if held[i].holds += a.holds; held[i].holds == 0 {
		return slices.Delete(held, i, i+1)
	}
	return held
}

// with adds what was seen of the unit in one arm.
func (ua unitArms) with(arm int, final bitSet, held []unitArm) unitArms {
	if i := slices.IndexFunc(ua, func(a unitArm) bool { return a.arm == arm && a.holds == 0 }); i >= 0 {
		ua[i].segments |= final
		final = ua[i].segments
	} else if final != 0 {
		ua = append(ua, unitArm{arm: arm, segments: final})
	}
	for _, a := range held {
		ua = hold(ua, a)
	}
	// A hold within the entry that stays says nothing. Without them, a returning unit's row is not written.
	return slices.DeleteFunc(ua, func(a unitArm) bool { return a.arm == arm && a.holds != 0 && a.segments&^final == 0 })
}

// addTo adds the unit to the phase's counts, or with a change of -1 takes it out.
func (ua unitArms) addTo(state *phaseState, change int64) {
	var once, twice bitSet
	for arm, name := range state.Arms {
		var segments bitSet
		for _, a := range ua {
			if a.arm == arm {
				segments |= a.segments
			}
		}
		state.addUnits(name, segments, change)
		twice |= once & segments
		once |= segments
	}
	for position := range twice.all() {
		state.Segments[position].Crossovers += change
	}
}

const unitArmBytes = 2 + 8 + 4

func (ua unitArms) encode() []byte {
	b := make([]byte, 0, len(ua)*unitArmBytes)
	for _, a := range ua {
		b = binary.BigEndian.AppendUint16(b, uint16(a.arm))
		b = binary.BigEndian.AppendUint64(b, uint64(a.segments))
		b = binary.BigEndian.AppendUint32(b, uint32(a.holds))
	}
	return b
}

func decodeUnitArms(b []byte) (ua unitArms) {
	for ; len(b) >= unitArmBytes; b = b[unitArmBytes:] {
		ua = append(ua, unitArm{int(binary.BigEndian.Uint16(b)), bitSet(binary.BigEndian.Uint64(b[2:])), int64(binary.BigEndian.Uint32(b[10:]))})
	}
	return ua
}
