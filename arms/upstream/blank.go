package upstream

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// shortestKey keeps placeholders such as EMPTY, which local servers take for a key, in answers.
const shortestKey = 8

// secrets are the keys that the server holds for a provider, in each spelling that a reply may echo.
type secrets [][]byte

func newSecrets(keys ...string) (s secrets) {
	for _, key := range keys {
		spellings := []string{key, url.QueryEscape(key), strings.ReplaceAll(key, "/", `\/`)}
		slices.Sort(spellings)
		for _, spelling := range slices.Compact(spellings) {
			if len(key) >= shortestKey {
				s = append(s, []byte(spelling))
			}
		}
	}
	return s
}

// blank overwrites in place, so that a Content-Length still holds.
func (s secrets) blank(text []byte) []byte {
	for _, secret := range s {
		for at := bytes.Index(text, secret); at >= 0; at = bytes.Index(text, secret) {
			if copy(text[at:], bytes.Repeat([]byte("*"), len(secret))); bytes.HasPrefix(text[at:], secret) {
				break // the key is all stars
			}
		}
	}
	return text
}

func (s secrets) blankHeader(header http.Header) {
	for _, values := range header {
		for i, value := range values {
			values[i] = string(s.blank([]byte(value)))
		}
	}
}

// begun returns the length of the longest end of the text that may be the start of a secret.
func (s secrets) begun(text []byte) (longest int) {
	for _, secret := range s {
		for n := min(len(secret)-1, len(text)); n > longest; n-- {
			if end := text[len(text)-n:]; end[0] == secret[0] && bytes.HasPrefix(secret, end) {
				longest = n
			}
		}
	}
	return longest
}

// blanker reads a reply with its secrets blanked. It holds back only what may be
// the start of one, and so never the end of an event.
type blanker struct {
	secrets
	source io.Reader
	text   []byte // read and not yet passed on
	err    error
}

func (b *blanker) Read(into []byte) (int, error) {
	for {
		ready := len(b.text)
		if b.err == nil {
			ready -= b.begun(b.text)
		}
		if ready > 0 || b.err != nil || len(into) == 0 {
			n := copy(into, b.text[:ready])
			if b.text = append(b.text[:0], b.text[n:]...); len(b.text) > 0 {
				return n, nil
			}
			return n, b.err
		}
		var n int
		n, b.err = b.source.Read(into)
		b.text = b.blank(append(b.text, into[:n]...))
	}
}
