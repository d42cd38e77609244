package recorder

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/tailgate-ab/tailgate/internal/store"
)

// The queue holds so many records in memory. Each waiting goroutine counts as a few.
const (
	queueRoom       = 30_000
	goroutineWeight = 10
)

// writeQueue stores each experiment's batches in order, so that one which must wait,
// behind an import say, holds up no other until the room is used up. Only one
// goroutine may call its methods.
type writeQueue struct {
	store   func(context.Context, int64, *store.Batch)
	room    *semaphore.Weighted
	running sync.WaitGroup
	last    map[int64]<-chan struct{} // each experiment's latest batch
	ahead   []<-chan struct{}         // all that the next step waits for
}

func newWriteQueue(store func(context.Context, int64, *store.Batch)) *writeQueue {
	return &writeQueue{store: store, room: semaphore.NewWeighted(queueRoom), last: map[int64]<-chan struct{}{}}
}

// add queues a batch, once there is room.
func (q *writeQueue) add(ctx context.Context, experiment int64, b *store.Batch) error {
	return q.follow(ctx, experiment, size(b), func() { q.store(ctx, experiment, b) })
}

// follow queues a job that holds so many records, to follow the experiment's others.
func (q *writeQueue) follow(ctx context.Context, experiment int64, records int, job func()) error {
	var ahead []<-chan struct{}
	if last, ok := q.last[experiment]; ok {
		ahead = append(ahead, last)
	}
	done, err := q.enqueue(ctx, records, ahead, job)
	q.last[experiment], q.ahead = done, append(q.ahead, done)
	return err
}

// then queues a step to follow all the batches and steps before it.
func (q *writeQueue) then(ctx context.Context, step func()) error {
	done, err := q.enqueue(ctx, 0, q.ahead, step)
	q.ahead = []<-chan struct{}{done}
	return err
}

// enqueue skips the job if ctx ends first, since what is ahead may then be undone.
func (q *writeQueue) enqueue(ctx context.Context, records int, ahead []<-chan struct{}, job func()) (<-chan struct{}, error) {
	weight := int64(min(records+goroutineWeight+len(ahead), queueRoom))
	if err := q.room.Acquire(ctx, weight); err != nil {
		return nil, err
	}
	done := make(chan struct{})
	q.running.Go(func() {
		defer close(done)
		defer q.room.Release(weight)
		for _, earlier := range ahead {
			<-earlier
		}
		if ctx.Err() == nil {
			job()
		}
	})
	return done, nil
}

func (q *writeQueue) wait() { q.running.Wait() }
