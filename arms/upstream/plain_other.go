//go:build !unix

package upstream

import "net/url"

// newPlain needs a way to look at an idle socket without blocking.
func newPlain(*url.URL) transport { return newStandard(nil) }
