package api

import (
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"time"
)

// maxImports is how many imports are stored at once. Each keeps the live calls of
// its experiment waiting on a connection, and other experiments need the rest.
const maxImports = 2

// spooled takes in a whole body before use sees any of it, so that a slow or
// stalled sender holds no lock, connection or memory.
func (r *routes) spooled(exchange longExchange, use func(body io.Reader) error) error {
	file, err := os.CreateTemp(r.SpoolDir, "import-")
	if err != nil {
		return err
	}
	if os.Remove(file.Name()) != nil { // at once, so that a crash leaves nothing, which Windows refuses
		defer os.Remove(file.Name())
	}
	defer file.Close()
	size, err := io.Copy(file, exchange)
	if failure, ok := errors.AsType[*fs.PathError](err); ok && failure.Path == file.Name() {
		return err
	} else if err != nil {
		return unreadable(exchange, err)
	}
	exchange.suspend()
	defer exchange.extend()
	if err := r.imports.Acquire(exchange.Request().Context(), 1); err != nil {
		return err
	}
	defer r.imports.Release(1)
	return use(io.NewSectionReader(file, 0, size))
}

// suspend lifts the deadline for reading, which would cancel work that takes as long as there are calls.
func (e longExchange) suspend() {
	_ = http.NewResponseController(e.Response()).SetReadDeadline(time.Time{})
}
