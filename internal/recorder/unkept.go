package recorder

import (
	"encoding/binary"
	"errors"
	"os"
	"slices"
)

const (
	slotBytes = 16 // an experiment's id, and its count
	maxSlots  = 4096
)

// unkept counts, by experiment, the calls of which neither the journal nor the
// store has a trace. Its file has its full size from the start and is changed in
// place, which a full disk still allows. Whatever it holds when a process ends,
// however that comes, the next one counts as dropped.
type unkept struct {
	file  *os.File
	slots []slot
	err   error // why the file is not up to date
}

type slot struct{ Experiment, Calls int64 }

// openUnkept never fails: without its file, a server must still take calls.
func openUnkept(path string) *unkept {
	u := &unkept{}
	if u.file, u.err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600); u.err != nil {
		return u
	}
	data := make([]byte, maxSlots*slotBytes)
	size, _ := u.file.ReadAt(data, 0) // what cannot be read counts nothing
	u.slots = make([]slot, maxSlots)
	_, _ = binary.Decode(data, binary.LittleEndian, u.slots) // the sizes agree
	_, err := u.file.WriteAt(data[size:], int64(size))
	u.err = errors.Join(err, u.file.Sync())
	return u
}

func (u *unkept) add(experiment, calls int64) {
	if calls == 0 {
		return
	}
	at := slices.IndexFunc(u.slots, func(s slot) bool { return s.Experiment == experiment })
	if at < 0 {
		at = slices.IndexFunc(u.slots, func(s slot) bool { return s.Calls == 0 })
	}
	if at < 0 {
		at, u.slots = len(u.slots), append(u.slots, slot{})
	}
	u.slots[at] = slot{experiment, u.slots[at].Calls + calls}
	data, _ := binary.Append(nil, binary.LittleEndian, u.slots[at])
	if _, err := u.file.WriteAt(data, int64(at*slotBytes)); err != nil {
		u.err = err
	}
}

func (u *unkept) total() (calls int64) {
	for _, s := range u.slots {
		calls += s.Calls
	}
	return calls
}
