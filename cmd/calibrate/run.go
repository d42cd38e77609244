package main

import (
	"math/rand/v2"
	"runtime"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/tailgate-ab/tailgate/internal/report"
)

// Table is some cases under one heading.
type Table struct {
	Title string
	Usual []string // the names of the Independent and Clustered columns, if it has them
	Cases []Case
}

// Case asks how often something happens in a world, at any of its looks.
type Case struct {
	Name string
	// Least and Most bound the share of runs in which it may happen to Tailgate.
	Least, Most float64

	world world
	looks int // of a live report; 0 is a file, read once
	event event
}

// Run returns, for each method, the share of runs in which it happened. The
// result depends on the seed and the case's name, and not on the processors.
func (c Case) Run(runs int, seed uint64) (shares [methods]float64) {
	results := make([][methods]bool, runs)
	var group sync.WaitGroup
	workers := runtime.GOMAXPROCS(0)
	for worker := range workers {
		group.Go(func() {
			for run := worker; run < runs; run += workers {
				results[run] = c.runOnce(rand.New(rand.NewPCG(seed^xxhash.Sum64String(c.Name), uint64(run))))
			}
		})
	}
	group.Wait()
	for _, happened := range results {
		for method := range happened {
			if happened[method] {
				shares[method]++
			}
		}
	}
	for method := range shares {
		shares[method] /= float64(runs)
	}
	return shares
}

func (c Case) runOnce(rng *rand.Rand) (ever [methods]bool) {
	how := report.Live
	if c.looks == 0 {
		how = report.Once
	}
	for l := range c.world.looks(rng, how, max(c.looks, 1)) {
		l.usualSettled = ever[Independent] && ever[Clustered]
		for method, happened := range c.event(l) {
			ever[method] = ever[method] || happened
		}
		if ever == [methods]bool{true, true, true} {
			break
		}
	}
	return ever
}
