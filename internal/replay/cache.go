package replay

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/arms/dialect"
)

// A provider caches prompts by prefix. In production the part that all requests
// share is cached and the rest is new, so a replay puts a fresh marker where
// its prompts start to differ, and leaves what comes before it alone.

// piece is a stretch of a request's prompt, in the order that the model reads.
type piece struct {
	path    string
	content string // raw JSON when the piece is not text
	isText  bool
}

// pieces is a request's system prompt and its conversation.
type pieces struct{ system, conversation []piece }

// newMarker is never seeded: a job that is run again must not meet its own cache entries.
func newMarker() string { return fmt.Sprintf("[ref %012d]\n", rand.Int64N(1e12)) }

// replacedPassages returns the passages that the arms look for.
func replacedPassages(e *arms.Experiment) (passages []string) {
	for _, arm := range e.Arms {
		if arm.SystemReplace != nil {
			passages = append(passages, string(arm.SystemReplace.Find))
		}
	}
	return passages
}

// spot is where in a piece a marker goes.
type spot struct {
	piece
	offset int
}

// markerSpots returns the spots of each request. The system prompt and the
// conversation get one each, because an arm may replace the former whole.
// No marker splits one of the passages, which arms must still find.
func markerSpots(requests []pieces, passages []string) [][]spot {
	systems, conversations := make([][]piece, len(requests)), make([][]piece, len(requests))
	for i, r := range requests {
		systems[i], conversations[i] = r.system, r.conversation
	}
	spots := make([][]spot, len(requests))
	if index, offset, differ := divergence(systems); differ {
		for i, pieces := range systems {
			if len(pieces) > 0 {
				spots[i] = append(spots[i], spotAt(pieces, index, offset).outside(passages))
			}
		}
	}
	index, offset, differ := divergence(conversations)
	for i, pieces := range conversations {
		if !differ {
			index, offset = len(pieces)-1, 0
		}
		if len(pieces) > 0 {
			spots[i] = append(spots[i], spotAt(pieces, index, offset))
		}
	}
	return spots
}

// divergence returns the first piece, and the first byte in it, that the
// prompts do not all share.
func divergence(prompts [][]piece) (index, offset int, differ bool) {
	longest := slices.MaxFunc(prompts, func(a, b []piece) int { return len(a) - len(b) })
	for index, reference := range longest {
		offset = len(reference.content)
		for _, pieces := range prompts {
			if index >= len(pieces) {
				return index, 0, true
			}
			if content := pieces[index].content; content != reference.content {
				offset, differ = min(offset, sharedPrefix(content, reference.content)), true
			}
		}
		if differ {
			return index, offset, true
		}
	}
	return 0, 0, false
}

func sharedPrefix(a, b string) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// spotAt returns the last natural break at or before a byte of a piece.
func spotAt(pieces []piece, index, offset int) spot {
	if index < len(pieces) && pieces[index].isText {
		before := pieces[index].content[:offset]
		if line := strings.LastIndexByte(before, '\n') + 1; offset-line <= longestSharedLine {
			return spot{pieces[index], line}
		}
		return spot{pieces[index], strings.LastIndexAny(before, " \n") + 1}
	}
	for _, earlier := range slices.Backward(pieces[:min(index, len(pieces))]) {
		if earlier.isText {
			return spot{earlier, len(earlier.content)}
		}
	}
	return spot{piece: pieces[0]}
}

// longestSharedLine is how many shared bytes are given up to put a marker at
// the start of a line rather than inside a sentence.
const longestSharedLine = 200

func (s spot) outside(passages []string) spot {
	for _, passage := range passages {
		from := max(0, s.offset-len(passage)+1)
		if start := strings.Index(s.content[from:], passage); start >= 0 && from+start < s.offset {
			s.offset = from + start + len(passage)
		}
	}
	return s
}

// marked returns the body with the marker at each of the spots.
func marked(api dialect.Dialect, body []byte, spots []spot, marker string) (_ []byte, err error) {
	for _, s := range spots {
		if body, err = s.mark(api, body, marker); err != nil {
			return nil, err
		}
	}
	return body, nil
}

// mark returns the body with the marker at the spot.
func (s spot) mark(api dialect.Dialect, body []byte, marker string) ([]byte, error) {
	if s.isText {
		return sjson.SetBytes(body, s.path, s.content[:s.offset]+marker+s.content[s.offset:])
	}
	// The prompt opens with an image or a file, so the marker is a part of its own.
	list, isPart := strings.CutSuffix(s.path, ".0")
	root, _, _ := strings.Cut(s.path, ".")
	if !isPart || list == root {
		return body, nil
	}
	part := string(api.TextPart(marker))
	return sjson.SetRawBytes(body, list, []byte("["+part+","+gjson.GetBytes(body, list).Raw[1:]))
}

// piecesOf splits a request body into its system prompt and its conversation.
func piecesOf(api dialect.Dialect, body []byte) pieces {
	var system, conversation []piece
	systemPaths, root := api.PromptPaths()
	for _, path := range systemPaths {
		system = appendPieces(system, path, gjson.GetBytes(body, path))
	}
	turns := gjson.GetBytes(body, root)
	if !turns.IsArray() {
		return pieces{system, appendPieces(nil, root, turns)}
	}
	for i, turn := range turns.Array() {
		path, content := fmt.Sprintf("%s.%d", root, i), turn
		for _, key := range []string{"content", "parts"} {
			if inner := turn.Get(key); inner.Exists() {
				path, content = path+"."+key, inner
			}
		}
		if role := turn.Get("role").Str; len(conversation) == 0 && (role == "system" || role == "developer") {
			system = appendPieces(system, path, content)
		} else {
			conversation = appendPieces(conversation, path, content)
		}
	}
	return pieces{system, conversation}
}

func appendPieces(pieces []piece, path string, content gjson.Result) []piece {
	switch text := content.Get("text"); {
	case content.Type == gjson.String:
		return append(pieces, piece{path, content.Str, true})
	case content.IsArray():
		for i, part := range content.Array() {
			pieces = appendPieces(pieces, fmt.Sprintf("%s.%d", path, i), part)
		}
	case text.Type == gjson.String:
		return append(pieces, piece{path + ".text", text.Str, true})
	case content.IsObject():
		return append(pieces, piece{path: path, content: content.Raw})
	}
	return pieces
}
