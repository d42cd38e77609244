package store

import (
	"context"
	"encoding/json"
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/sync/semaphore"

	"github.com/tailgate-ab/tailgate/internal/tally"
)

// memoryLimits bound views, in bytes.
type memoryLimits struct {
	all int // those kept between requests
	one int // while it is being folded
}

var defaultLimits = memoryLimits{all: 64 << 20, one: 160 << 20}

// viewCache keeps the views last used, and lends each to one caller at a time,
// so that requests for the same one share its work.
type viewCache struct {
	mu     sync.Mutex
	views  *simplelru.LRU[string, *cachedView]
	bytes  int
	limits memoryLimits
}

type cachedView struct {
	view
	key   string
	turn  *semaphore.Weighted
	bytes int // as counted in the cache's total
}

func newViewCache(limits memoryLimits) *viewCache {
	c := &viewCache{limits: limits}
	c.views, _ = simplelru.NewLRU(math.MaxInt, func(_ string, v *cachedView) { // fails only for a size of 0
		c.bytes -= v.bytes
	})
	return c
}

// take waits for the subject's view, which the caller must release.
func (c *viewCache) take(ctx context.Context, of subject) (*cachedView, error) {
	key, err := json.Marshal(of)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	v, ok := c.views.Get(string(key))
	if !ok {
		v = &cachedView{view: view{limits: c.limits}, key: string(key), turn: semaphore.NewWeighted(1)}
		err = json.Unmarshal(key, &v.subject) // a copy that shares no map with the caller's
		c.views.Add(v.key, v)
		c.resize(v, v.size())
	}
	c.mu.Unlock()
	if err != nil {
		return nil, err
	}
	return v, v.turn.Acquire(ctx, 1)
}

func (c *viewCache) release(v *cachedView) {
	defer v.turn.Release(1)
	if !v.loaded {
		clear(v.layers[:])
	}
	size := v.size()
	c.mu.Lock()
	defer c.mu.Unlock()
	if kept, _ := c.views.Peek(v.key); kept == v {
		c.resize(v, size)
	}
}

func (c *viewCache) resize(v *cachedView, size int) {
	c.bytes += size - v.bytes
	for v.bytes = size; c.bytes > c.limits.all; {
		c.views.RemoveOldest()
	}
}

// size estimates the memory that a view holds.
func (v *view) size() int {
	const emptyView, perUnit = 4 << 10, 36
	size := emptyView
	for _, layer := range v.layers {
		for _, t := range layer.tallies {
			for _, arm := range t.Arms {
				size += armSize(arm, t.Timeline != nil)
			}
		}
		for _, set := range layer.units {
			size += perUnit * len(set.seen)
		}
	}
	return size
}

func armSize(arm *tally.Arm, withTimeline bool) int {
	const perTagValue, timelinePerCall, fullTimeline = 80, 400, 150 << 10
	size := arm.Bytes()
	for _, values := range arm.Detail.Tags.All() {
		size += perTagValue * len(values.Calls)
	}
	if withTimeline {
		size += int(min(timelinePerCall*arm.Calls, fullTimeline))
	}
	return size
}
