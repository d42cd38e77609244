package dialect

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"github.com/tailgate-ab/tailgate/arms/dialect/internal/rawjson"
)

// Linker makes the hashes that tie a call to the others of its turn.
//
// A reply is known by the id of its last tool call, which the next request
// repeats. Where that id is missing or only a number, the reply is known by its
// place instead: what the person said, and how many results have come since.
type Linker struct {
	// Follows and Repeats are the request's, as in arms.Links.
	Follows, Repeats uint64

	secret [sha256.Size]byte // from the key and the unit
	place  uint64
}

// saidBytes is how much of the end of a question, beside its length, tells it from others.
const saidBytes = 4096

// Link reads the request's links. Without the key, no hash can be tested against a guess.
func (r *Request) Link(key [32]byte, unit string) Linker {
	l := Linker{secret: sha256.Sum256(append(append(make([]byte, 0, 128), key[:]...), unit...))}
	l.place = xxhash.Sum64(r.said[max(0, len(r.said)-saidBytes):]) + uint64(len(r.said))<<32 + uint64(r.rounds.results)
	l.Repeats = l.keyed(xxhash.Sum64(r.body) + xxhash.Sum64String(r.path))
	if t := &r.rounds; t.newest > 0 {
		previous := hashID(r.object.Get("previous_response_id"))
		l.Follows = l.keyed(cmp.Or(previous, hashID(either(t.call, t.result)), l.place-uint64(t.newest)))
	} else {
		l.Follows = l.keyed(hashID(t.paused))
	}
	return l
}

// Asks returns what a later request may follow the reply on.
func (l *Linker) Asks(m *Meter) (asks [2]uint64) {
	switch {
	case m.AsksForTool():
		return [2]uint64{l.keyed(cmp.Or(m.ids.call, l.place)), l.keyed(m.ids.response)}
	case m.finish == pausedTurn:
		asks[0] = l.keyed(m.ids.providerCall)
	}
	return asks
}

// pausedTurn is how Anthropic asks to be called again while its own tools are at work.
const pausedTurn = "pause_turn"

// replyIDs holds the hashes of a reply's id, and of those of its last tool calls.
type replyIDs struct{ response, call, providerCall uint64 }

// keyed leaves 0, which is no link, as it is.
func (l *Linker) keyed(hash uint64) uint64 {
	if hash == 0 {
		return 0
	}
	var message [sha256.Size + 8]byte
	copy(message[:], l.secret[:])
	binary.LittleEndian.PutUint64(message[sha256.Size:], hash)
	digest := sha256.Sum256(message[:])
	return binary.LittleEndian.Uint64(digest[:])
}

// hashID takes a string literal. It returns 0 for an id that every conversation
// has, as when a server counts its calls: call_0, functions.search:1.
func hashID(literal []byte) uint64 {
	const longestCount = 3
	id := rawjson.Text(literal)
	stem := bytes.TrimRight(id, "0123456789")
	if len(id)-len(stem) <= longestCount && (len(stem) == 0 || bytes.ContainsAny(stem[len(stem)-1:], "_-:.")) {
		return 0
	}
	return xxhash.Sum64(id)
}
