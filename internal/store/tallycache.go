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

// memoryLimits bound cached tallies, in bytes.
type memoryLimits struct {
	all int // those kept between requests
	one int // while it is being folded
}

var defaultLimits = memoryLimits{all: 64 << 20, one: 160 << 20}

// tallyCache keeps the cached tallies last used, and lends each to one caller at a time,
// so that requests for the same one share its work.
type tallyCache struct {
	mu      sync.Mutex
	entries *simplelru.LRU[string, *cacheEntry]
	bytes   int
	limits  memoryLimits
}

type cacheEntry struct {
	cachedTally
	key   string
	turn  *semaphore.Weighted
	bytes int // as counted in the cache's total
}

func newTallyCache(limits memoryLimits) *tallyCache {
	c := &tallyCache{limits: limits}
	c.entries, _ = simplelru.NewLRU(math.MaxInt, func(_ string, v *cacheEntry) { // fails only for a size of 0
		c.bytes -= v.bytes
	})
	return c
}

// take waits for the query's cached tally, which the caller must release.
func (c *tallyCache) take(ctx context.Context, of tallyQuery) (*cacheEntry, error) {
	key, err := json.Marshal(of)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	v, ok := c.entries.Get(string(key))
	if !ok {
		v = &cacheEntry{cachedTally: cachedTally{limits: c.limits}, key: string(key), turn: semaphore.NewWeighted(1)}
		err = json.Unmarshal(key, &v.tallyQuery) // a copy that shares no map with the caller's
		c.entries.Add(v.key, v)
		c.resize(v, v.size())
	}
	c.mu.Unlock()
	if err != nil {
		return nil, err
	}
	return v, v.turn.Acquire(ctx, 1)
}

func (c *tallyCache) release(v *cacheEntry) {
	defer v.turn.Release(1)
	if !v.loaded {
		clear(v.parts[:])
	}
	size := v.size()
	c.mu.Lock()
	defer c.mu.Unlock()
	if kept, _ := c.entries.Peek(v.key); kept == v {
		c.resize(v, size)
	}
}

func (c *tallyCache) resize(v *cacheEntry, size int) {
	c.bytes += size - v.bytes
	for v.bytes = size; c.bytes > c.limits.all; {
		c.entries.RemoveOldest()
	}
}

// size estimates the memory that a cached tally holds.
func (v *cachedTally) size() int {
	const emptyView, perUnit = 4 << 10, 36
	size := emptyView
	for _, part := range v.parts {
		for _, t := range part.tallies {
			for _, arm := range t.Arms {
				size += armSize(arm, t.Timeline != nil)
			}
		}
		for _, counter := range part.units {
			size += perUnit * counter.Len()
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
