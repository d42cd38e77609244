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

// tallyCache keeps the tallies last used, and lends each to one caller at a time,
// so that requests for the same one share its work.
type tallyCache struct {
	mu      sync.Mutex
	entries *simplelru.LRU[string, *cacheEntry]
	bytes   int
	limits  memoryLimits
}

type cacheEntry struct {
	cachedTally
	key    string
	origin string // of the database that it was read from
	inUse  *semaphore.Weighted
	bytes  int // as counted in the cache's total
}

func newTallyCache(limits memoryLimits) *tallyCache {
	c := &tallyCache{limits: limits}
	c.entries, _ = simplelru.NewLRU(math.MaxInt, func(_ string, entry *cacheEntry) { // fails only for a size of 0
		c.bytes -= entry.bytes
	})
	return c
}

// take waits for the query's cached tally, which the caller must release.
func (c *tallyCache) take(ctx context.Context, query tallyQuery) (*cacheEntry, error) {
	key, err := json.Marshal(query)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	entry, ok := c.entries.Get(string(key))
	if !ok {
		entry = &cacheEntry{cachedTally: cachedTally{limits: c.limits}, key: string(key), inUse: semaphore.NewWeighted(1)}
		err = json.Unmarshal(key, &entry.tallyQuery) // a copy that shares no map with the caller's
		c.entries.Add(entry.key, entry)
		c.resize(entry, entry.size())
	}
	c.mu.Unlock()
	if err != nil {
		return nil, err
	}
	return entry, entry.inUse.Acquire(ctx, 1)
}

func (c *tallyCache) release(entry *cacheEntry) {
	defer entry.inUse.Release(1)
	if !entry.loaded {
		clear(entry.parts[:])
	}
	size := entry.size()
	c.mu.Lock()
	defer c.mu.Unlock()
	if kept, _ := c.entries.Peek(entry.key); kept == entry {
		c.resize(entry, size)
	}
}

func (c *tallyCache) resize(entry *cacheEntry, size int) {
	c.bytes += size - entry.bytes
	for entry.bytes = size; c.bytes > c.limits.all; {
		c.entries.RemoveOldest()
	}
}

// size estimates the memory that a cached tally holds.
func (c *cachedTally) size() int {
	const empty, perUnit = 4 << 10, 36
	size := empty
	for _, part := range c.parts {
		for _, sum := range part.byValue {
			size += perUnit * sum.units.Len()
			for _, arm := range sum.layers.Arms() {
				size += armSize(arm, c.Timeline)
			}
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
