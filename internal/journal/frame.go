package journal

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"iter"
)

// A frame is the marker, a checksum of the rest, the record's length, and the
// record. The marker lets a reader find the next frame after damage; no UTF-8
// text holds it.
const (
	marker     = "\xff\xc1"
	sumAt      = len(marker)
	lengthAt   = sumAt + 4
	headerSize = lengthAt + 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Frame adds to frames the record that encode appends.
func Frame(frames []byte, encode func([]byte) []byte) []byte {
	start := len(frames)
	frames = encode(append(frames, marker+"\x00\x00\x00\x00\x00\x00\x00\x00"...))
	frame := frames[start:]
	binary.LittleEndian.PutUint32(frame[lengthAt:], uint32(len(frame)-headerSize))
	binary.LittleEndian.PutUint32(frame[sumAt:], crc32.Checksum(frame[lengthAt:], castagnoli))
	return frames
}

// Records yields each intact record of a segment with true, and each damaged
// stretch between them with false.
func Records(data []byte) iter.Seq2[[]byte, bool] {
	return func(yield func([]byte, bool) bool) {
		for rest := data; len(rest) > 0; {
			size, skip := frameSize(rest), headerSize
			if size == 0 {
				size, skip = damageSize(rest), 0
			}
			if !yield(rest[skip:size], skip > 0) {
				return
			}
			rest = rest[size:]
		}
	}
}

// frameSize is 0 unless data begins with an intact frame.
func frameSize(data []byte) int {
	if len(data) < headerSize || string(data[:sumAt]) != marker {
		return 0
	}
	size := int64(headerSize) + int64(binary.LittleEndian.Uint32(data[lengthAt:]))
	if size > int64(len(data)) || crc32.Checksum(data[lengthAt:size], castagnoli) != binary.LittleEndian.Uint32(data[sumAt:]) {
		return 0
	}
	return int(size)
}

// damageSize is the distance to the next intact frame, or to the end.
func damageSize(data []byte) int {
	for at := 1; ; at++ {
		next := bytes.Index(data[at:], []byte(marker))
		if next < 0 {
			return len(data)
		}
		if at += next; frameSize(data[at:]) > 0 {
			return at
		}
	}
}
