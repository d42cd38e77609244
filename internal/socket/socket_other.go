//go:build !linux || race

package socket

import "net"

// Direct returns the connection as it is. The race detector follows only the standard calls.
func Direct(conn net.Conn) net.Conn { return conn }
