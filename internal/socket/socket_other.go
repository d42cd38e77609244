//go:build !linux || race

package socket

import "net"

// Quiet returns the connection as it is. The race detector follows only the standard calls.
func Quiet(conn net.Conn) net.Conn { return conn }
