package upstream

import (
	"errors"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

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
		const httpWindow = 8 << 20 // RFC 9659
		// With a concurrency of 1 it starts no goroutine, and needs no closing.
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(httpWindow))
	default:
		return nil, ErrEncoding
	}
}
