package budget

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// memoryGoal is what the whole process is to stay under.
	memoryGoal = 512 << 20
	// softLimit leaves room for the program's code, and for what is allocated during a collection.
	softLimit = memoryGoal - 128<<20
	// leastGarbage may build up between collections. By Go's default, an idle
	// server's heap of a few MB would be collected a hundred times a second under load.
	leastGarbage = 48 << 20
)

// SetUpProcess sets the garbage collector's policy for a server, and returns the
// size for its budget. What GOGC or GOMEMLIMIT sets is left as it is.
func SetUpProcess(getenv func(string) string) (size int64) {
	c := &collector{setsPercent: getenv("GOGC") == "", setsLimit: getenv("GOMEMLIMIT") == ""}
	c.adjust()
	if c.setsLimit {
		return DefaultSize
	}
	return sizeWithin(debug.SetMemoryLimit(-1))
}

func sizeWithin(limit int64) int64 {
	const most = 1 << 50 // "off" reads as the largest number
	return min(limit, most) / 8 * 3
}

// collector follows the live memory from one collection to the next.
type collector struct {
	setsPercent, setsLimit bool
	percent                int
	limit                  int64
}

func (c *collector) adjust() {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(samples)
	percent, limit := policy(int64(samples[0].Value.Uint64()), int64(samples[1].Value.Uint64()))
	if c.setsPercent && percent != c.percent {
		debug.SetGCPercent(percent)
	}
	if c.setsLimit && limit != c.limit {
		debug.SetMemoryLimit(limit)
	}
	c.percent, c.limit = percent, limit
	runtime.AddCleanup(new([32]byte), (*collector).adjust, c) // after the next collection
}

// policy gives a small heap room, and keeps a large one tight. Open connections
// are outside the budget, and take up to four times their stacks. They use up the
// room for garbage first, and raise the limit, since collecting without pause would
// only slow them. Both figures move in steps, as each change stops the world.
func policy(live, stacks int64) (percent int, limit int64) {
	const percentStep, limitStep = 25, 32 << 20
	connections := 4 * stacks
	percent = int(min(max(100*(leastGarbage-connections)/max(live+stacks, 1), 25), 400))
	return percent / percentStep * percentStep, softLimit + connections/limitStep*limitStep
}
