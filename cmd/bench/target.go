package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// slicesOfLoad is how many parts a saturating workload is cut into. The targets take them
// in turn, so that a machine whose speed drifts is as slow for one as for the other.
const slicesOfLoad = 10

// settling lets a server close and fold the last turns of a workload.
const settling = 6 * time.Second

// target is a proxy to measure: the floor, or an app of a server.
type target struct {
	*process
	server     *server // nil for the floor
	app        string
	postmaster string
	calls      int // so far
}

func (s *server) target(app string) (t *target, err error) {
	t = &target{process: s.process, server: s, app: "/x/" + app}
	t.postmaster, err = s.postgresFile("data/postmaster.pid")
	return t, err
}

// run lasts until the last call is in Postgres.
func (t *target) run(ctx context.Context, w workload) (firstTokens, error) {
	times, err := w.run(ctx, t.url+t.app)
	if t.calls += len(times); t.server != nil {
		err = errors.Join(err, t.server.drain(ctx))
	}
	return times, err
}

// cost is what one target spent on one workload.
type cost struct {
	times         firstTokens
	cpu, postgres float64 // µs for each call
	grewKiB       float64
}

// usage is what a target has used so far.
type usage struct {
	cpu, postgres time.Duration
	residentKiB   float64
}

func (t *target) usage(memoryLine string) (u usage, err error) {
	if u.cpu = cpu(t.pid(), false); t.server != nil {
		u.postgres = cpu(t.postmaster, true)
	}
	u.residentKiB, err = memory(t.pid(), memoryLine)
	return u, err
}

// costs runs the workload through each target in turn, so many times. A target's
// CPU time counts until all are done, which takes in the work that it puts off.
func costs(ctx context.Context, w workload, times int, targets ...*target) (spent []cost, err error) {
	spent, before := make([]cost, len(targets)), make([]usage, len(targets))
	for n := range times {
		for i, t := range targets {
			if n == 0 {
				if before[i], err = t.usage("VmRSS"); err != nil {
					return nil, err
				}
			}
			tokens, err := t.run(ctx, w)
			if err != nil {
				return nil, fmt.Errorf("through %s: %w", t.url+t.app, err)
			}
			spent[i].times = append(spent[i].times, tokens...)
		}
	}
	if times > 1 {
		time.Sleep(settling)
	}
	for i, t := range targets {
		after, err := t.usage("VmHWM")
		if err != nil {
			return nil, err
		}
		c := &spent[i]
		perCall := func(d time.Duration) float64 { return float64(d.Microseconds()) / float64(len(c.times)) }
		c.cpu, c.postgres = perCall(after.cpu-before[i].cpu), perCall(after.postgres-before[i].postgres)
		c.grewKiB = after.residentKiB - before[i].residentKiB
	}
	return spent, nil
}

// pair is a target and the baseline that it is compared with, before the same provider.
type pair struct {
	*bench
	ours, baseline *target
	against        string // what the baseline is
}

func (p *pair) both(ctx context.Context, w workload, times int) (ours, baseline cost, err error) {
	spent, err := costs(ctx, w, times, p.baseline, p.ours)
	if err != nil {
		return ours, baseline, err
	}
	return spent[1], spent[0], nil
}

func (p *pair) cpuPerCall(ctx context.Context, name string, w workload, times int) (ours, baseline cost, err error) {
	if ours, baseline, err = p.both(ctx, w, times); err == nil {
		r := p.figures.add(measure{work: name + ": CPU per call", unit: "µs", against: p.against}, ours.cpu, baseline.cpu)
		r.postgres = append(r.postgres, ours.postgres)
	}
	return ours, baseline, err
}
