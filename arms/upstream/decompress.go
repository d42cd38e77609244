package upstream

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/tailgate-ab/tailgate/internal/budget"
)

const zstdWindow = 8 << 20 // RFC 9659

// ErrEncoding is Decompress's answer to an encoding that it does not know.
var ErrEncoding = errors.New("the encoding is not gzip, deflate or zstd")

// Decompress undoes a Content-Encoding. An empty one changes nothing.
func Decompress(encoding string, r io.Reader) (io.Reader, error) {
	switch strings.ToLower(encoding) {
	case "", "identity":
		return r, nil
	case "gzip", "x-gzip":
		return gzip.NewReader(r)
	case "deflate":
		return zlib.NewReader(r)
	case "zstd":
		// With a concurrency of 1 it starts no goroutine, and needs no closing.
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(zstdWindow))
	default:
		return nil, ErrEncoding
	}
}

// DecompressAll measures a body before it keeps any, so that a small request
// which swells past the limit takes no memory from others.
func DecompressAll(memory *budget.Claim, encoding string, body []byte, limit int) (*budget.Buffer, error) {
	if strings.EqualFold(encoding, "zstd") {
		if err := memory.Take(zstdWindow); err != nil {
			return nil, err
		}
		defer memory.Give(zstdWindow)
	}
	plain, err := Decompress(encoding, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	length, err := io.Copy(io.Discard, io.LimitReader(plain, int64(limit)+1))
	if err != nil {
		return nil, err
	}
	plain, _ = Decompress(encoding, bytes.NewReader(body)) // it has just worked
	return memory.ReadAll(plain, length, limit)
}
