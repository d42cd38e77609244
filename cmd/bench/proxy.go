package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"
)

const (
	proxied   = "proxied"
	floorName = "bare Echo proxy"
)

// pair is a new Tailgate and a new floor, before the same provider.
type pair struct {
	*bench
	server     *server
	floor      *process
	postmaster string
	calls      int // made through Tailgate
}

// cost is what one proxy spent on one workload.
type cost struct {
	times         firstTokens
	cpu, postgres float64 // µs for each call
	grewKiB       float64
}

func (b *bench) proxy(ctx context.Context) error {
	return b.eachRound(func() error {
		cmd := exec.Command(b.self, floorCommand, b.provider.URL)
		cmd.Env = append(os.Environ(), b.env...)
		floor, err := launch(cmd)
		if err != nil {
			return err
		}
		defer floor.stop()
		return b.withServer(ctx, []string{proxied}, func(s *server) (err error) {
			p := &pair{bench: b, server: s, floor: floor}
			if p.postmaster, err = s.postgresFile("data/postmaster.pid"); err != nil {
				return err
			}
			// Memory comes first, while neither has a grown heap to reuse.
			for _, step := range []func(context.Context) error{p.memory, p.blocking, p.streams, p.crowd} {
				if err := step(ctx); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

func slowStreams(n int) workload {
	return workload{dialect: streamedChat, answer: answer{500, 100, 50}, promptBytes: 1024, connections: n, ramp: 2 * time.Second}
}

func (p *pair) memory(ctx context.Context) error {
	warmUp := workload{dialect: streamedChat, answer: answer{tokens: 20}, promptBytes: 1024, connections: 1, callsEach: 5}
	if _, _, err := p.both(ctx, warmUp); err != nil {
		return err
	}
	n := p.scaled(1000)
	ours, floor, err := p.both(ctx, slowStreams(n))
	if err == nil {
		p.figures.add(measure{work: count(n) + " streams: memory per stream", unit: "KiB", against: floorName},
			ours.grewKiB/float64(n), floor.grewKiB/float64(n))
	}
	return err
}

func (p *pair) blocking(ctx context.Context) error {
	w := workload{dialect: blockingChat, answer: answer{tokens: 20}, promptBytes: 1024, connections: 32, duration: p.seconds(5)}
	if _, _, err := p.cpuPerCall(ctx, "Saturated", w); err != nil {
		return err
	}
	w.promptBytes, w.connections = 200<<10, 8
	_, _, err := p.cpuPerCall(ctx, "200 KB prompts", w)
	return err
}

func (p *pair) streams(ctx context.Context) error {
	w := workload{
		dialect: streamedChat, answer: answer{200, 10, 100}, promptBytes: 1024,
		connections: p.scaled(200), ramp: 1200 * time.Millisecond, duration: p.seconds(6),
	}
	unproxied := w
	unproxied.shared = p.provider.Client().Transport
	direct, err := unproxied.run(ctx, p.provider.URL)
	if err != nil {
		return err
	}
	name := count(w.connections) + " streams"
	ours, floor, err := p.cpuPerCall(ctx, name, w)
	if err != nil {
		return err
	}
	for _, q := range []float64{0.5, 0.99} {
		p.figures.add(measure{work: fmt.Sprintf("%s: added TTFT, p%g", name, 100*q), unit: "ms", against: floorName},
			ours.times.percentile(q)-direct.percentile(q), floor.times.percentile(q)-direct.percentile(q))
	}
	return nil
}

// crowd ends a round by checking that every call of it was answered and recorded.
func (p *pair) crowd(ctx context.Context) error {
	w := slowStreams(p.scaled(5000))
	w.answer = answer{3000, 200, 20} // long enough for all to be open at once
	if _, err := p.through(ctx, w); err != nil {
		return err
	}
	recorded, err := p.server.finished(ctx, proxied)
	if err != nil {
		return err
	}
	if recorded != p.calls || rewritten.Swap(0) == 0 {
		return fmt.Errorf("of %d calls %d are recorded as ok, or no prompt was rewritten", p.calls, recorded)
	}
	p.figures.add(measure{work: count(w.connections) + " streams at once: failed or unrecorded", unit: "calls"}, float64(p.calls-recorded))
	return nil
}

func (p *pair) cpuPerCall(ctx context.Context, name string, w workload) (ours, floor cost, err error) {
	if ours, floor, err = p.both(ctx, w); err == nil {
		r := p.figures.add(measure{work: name + ": CPU per call", unit: "µs", against: floorName}, ours.cpu, floor.cpu)
		r.postgres = append(r.postgres, ours.postgres)
	}
	return ours, floor, err
}

func (p *pair) both(ctx context.Context, w workload) (ours, floor cost, err error) {
	if floor, err = p.measure(p.floor, func() (firstTokens, error) { return w.run(ctx, p.floor.url) }); err != nil {
		return ours, floor, fmt.Errorf("through the floor: %w", err)
	}
	ours, err = p.through(ctx, w)
	return ours, floor, err
}

// through counts Tailgate's work until the last call is in Postgres.
func (p *pair) through(ctx context.Context, w workload) (cost, error) {
	return p.measure(p.server.process, func() (firstTokens, error) {
		times, err := w.run(ctx, p.server.url+"/x/"+proxied)
		p.calls += len(times)
		return times, errors.Join(err, p.server.drain(ctx))
	})
}

func (p *pair) measure(proxy *process, load func() (firstTokens, error)) (cost, error) {
	pid := proxy.pid()
	resident, residentErr := memory(pid, "VmRSS")
	own, postgres := cpu(pid, false), cpu(p.postmaster, true)
	times, err := load()
	perCall := func(d time.Duration) float64 { return float64(d.Microseconds()) / float64(len(times)) }
	peak, peakErr := memory(pid, "VmHWM")
	return cost{times, perCall(cpu(pid, false) - own), perCall(cpu(p.postmaster, true) - postgres), peak - resident}, errors.Join(err, residentErr, peakErr)
}

func (b *bench) seconds(n int) time.Duration {
	return time.Duration(b.scaled(1000*n)) * time.Millisecond
}
