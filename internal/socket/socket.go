// Package socket makes reading and writing a TCP connection cheaper on Linux.
//
// Go takes any system call for one that may block, and wakes a monitor thread to
// watch it. A proxy of streams is idle between tokens, so that happens for nearly
// every token. A socket's calls never block, and can be made without telling the scheduler.
package socket

import "net"

// DirectListener makes each connection that it accepts Direct.
type DirectListener struct{ net.Listener }

// Accept implements net.Listener.
func (l DirectListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return Direct(conn), err
}
