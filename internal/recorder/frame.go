package recorder

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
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

// appendFrame adds to frames the record that encode appends.
func appendFrame(frames []byte, encode func([]byte) []byte) []byte {
	start := len(frames)
	frames = encode(append(frames, marker+"\x00\x00\x00\x00\x00\x00\x00\x00"...))
	frame := frames[start:]
	binary.LittleEndian.PutUint32(frame[lengthAt:], uint32(len(frame)-headerSize))
	binary.LittleEndian.PutUint32(frame[sumAt:], crc32.Checksum(frame[lengthAt:], castagnoli))
	return frames
}

// damage is what could not be read or understood.
type damage struct{ stretches, bytes int }

// readFrames visits each intact record.
func readFrames(data []byte, visit func(data []byte) (understood bool)) (damaged damage) {
	for rest := data; len(rest) > 0; {
		size := frameSize(rest)
		if size == 0 || !visit(rest[headerSize:size]) {
			if size == 0 {
				size = damageSize(rest)
			}
			damaged.stretches++
			damaged.bytes += size
		}
		rest = rest[size:]
	}
	return damaged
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
