package recorder

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/tailgate-ab/tailgate/internal/store"
)

// The lanes hold so many records in memory. Each waiting goroutine counts as a few.
const (
	laneRoom        = 30_000
	goroutineWeight = 10
)

// lanes store each experiment's batches in order, so that one which must wait,
// behind an import say, holds up no other until the room is used up. Only one
// goroutine may call their methods.
type lanes struct {
	store   func(context.Context, int64, *store.Batch)
	room    *semaphore.Weighted
	running sync.WaitGroup
	last    map[int64]<-chan struct{} // each experiment's latest batch
	ahead   []<-chan struct{}         // all that the next step waits for
}

func newLanes(store func(context.Context, int64, *store.Batch)) *lanes {
	return &lanes{store: store, room: semaphore.NewWeighted(laneRoom), last: map[int64]<-chan struct{}{}}
}

// add queues a batch, once there is room.
func (l *lanes) add(ctx context.Context, experiment int64, b *store.Batch) error {
	var ahead []<-chan struct{}
	if last, ok := l.last[experiment]; ok {
		ahead = append(ahead, last)
	}
	done, err := l.queue(ctx, size(b), ahead, func() { l.store(ctx, experiment, b) })
	l.last[experiment], l.ahead = done, append(l.ahead, done)
	return err
}

// then queues a step to follow all the batches and steps before it.
func (l *lanes) then(ctx context.Context, step func()) error {
	done, err := l.queue(ctx, 0, l.ahead, step)
	l.ahead = []<-chan struct{}{done}
	return err
}

// queue skips the job if ctx ends first, since what is ahead may then be undone.
func (l *lanes) queue(ctx context.Context, records int, ahead []<-chan struct{}, job func()) (<-chan struct{}, error) {
	weight := int64(min(records+goroutineWeight+len(ahead), laneRoom))
	if err := l.room.Acquire(ctx, weight); err != nil {
		return nil, err
	}
	done := make(chan struct{})
	l.running.Go(func() {
		defer close(done)
		defer l.room.Release(weight)
		for _, earlier := range ahead {
			<-earlier
		}
		if ctx.Err() == nil {
			job()
		}
	})
	return done, nil
}

func (l *lanes) wait() { l.running.Wait() }
