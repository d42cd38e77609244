package logfile

import "context"

// A relay hands items from a goroutine that makes them to one that uses them, a
// load at a time, so that splitting, decoding and folding rows run side by side.
type relay[T any] struct {
	ctx context.Context
	// Each channel has room for every load, so only receiving can wait.
	full, empty chan []T
	load        []T
	bytes       int
}

const (
	relayLoads = 8
	loadItems  = 512
	loadBytes  = 256 << 10
)

// runRelay returns when all is consumed, or at the first error of either side.
func runRelay[T any](ctx context.Context, produce func(*relay[T]) error, consume func(*T) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r := &relay[T]{ctx: ctx, full: make(chan []T, relayLoads), empty: make(chan []T, relayLoads)}
	for range relayLoads - 1 {
		r.empty <- nil
	}
	var failure error
	go func() {
		failure = produce(r)
		r.full <- r.load
		close(r.full)
	}()
	for {
		select {
		case <-ctx.Done(): // the producer may be waiting on a pipe, so it is left to end by itself
			return ctx.Err()
		case load, more := <-r.full:
			if !more {
				return failure
			}
			for i := range load {
				if err := consume(&load[i]); err != nil {
					return err
				}
			}
			r.empty <- load[:0]
		}
	}
}

// next returns the item to fill before send. It holds an earlier item, whose memory can be reused.
func (r *relay[T]) next() *T {
	if r.load == nil {
		r.load = make([]T, 0, loadItems)
	}
	return &r.load[:len(r.load)+1][len(r.load)]
}

// send passes on the next item, which holds on to so many bytes.
func (r *relay[T]) send(bytes int) error {
	r.load, r.bytes = r.load[:len(r.load)+1], r.bytes+bytes
	if len(r.load) < loadItems && r.bytes < loadBytes {
		return nil
	}
	r.full <- r.load
	r.load, r.bytes = nil, 0
	select {
	case r.load = <-r.empty:
		return nil
	case <-r.ctx.Done():
		return r.ctx.Err()
	}
}
