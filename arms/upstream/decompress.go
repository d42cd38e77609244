package upstream

import (
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// ErrEncoding is Decompress's answer to an encoding that it does not know.
var ErrEncoding = errors.New("the encoding is not gzip, deflate or zstd")

// Decompress undoes a Content-Encoding. Closing the result leaves r open.
func Decompress(encoding string, r io.Reader) (io.ReadCloser, error) {
	switch strings.ToLower(encoding) {
	case "identity":
		return io.NopCloser(r), nil
	case "gzip", "x-gzip":
		return gzip.NewReader(r)
	case "deflate":
		return zlib.NewReader(r)
	case "zstd":
		const httpWindow = 8 << 20 // RFC 9659
		decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(httpWindow))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	default:
		return nil, ErrEncoding
	}
}
