package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"time"
)

const (
	proxied   = "proxied"
	floorName = "bare Echo proxy"
)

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
			p := &pair{bench: b, baseline: &target{process: floor}, against: floorName}
			if p.ours, err = s.target(proxied); err != nil {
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
	if _, _, err := p.both(ctx, warmUp, 1); err != nil {
		return err
	}
	n := p.scaled(1000)
	ours, floor, err := p.both(ctx, slowStreams(n), 1)
	if err == nil {
		p.figures.add(measure{work: count(n) + " streams: memory per stream", unit: "KiB", against: floorName},
			ours.grewKiB/float64(n), floor.grewKiB/float64(n))
	}
	return err
}

func (p *pair) blocking(ctx context.Context) error {
	w := workload{dialect: blockingChat, answer: answer{tokens: 20}, promptBytes: 1024, connections: 32, duration: p.seconds(1)}
	if _, _, err := p.cpuPerCall(ctx, "Saturated", w, slicesOfLoad); err != nil {
		return err
	}
	w.promptBytes, w.connections = 200<<10, 8
	_, _, err := p.cpuPerCall(ctx, "200 KB prompts", w, slicesOfLoad)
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
	ours, floor, err := p.cpuPerCall(ctx, name, w, 3)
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
	if _, err := p.ours.run(ctx, w); err != nil {
		return err
	}
	recorded, err := p.ours.server.finished(ctx, proxied)
	if err != nil {
		return err
	}
	if recorded != p.ours.calls || rewritten.Swap(0) == 0 {
		return fmt.Errorf("of %d calls %d are recorded as ok, or no prompt was rewritten", p.ours.calls, recorded)
	}
	p.figures.add(measure{work: count(w.connections) + " streams at once: failed or unrecorded", unit: "calls"}, float64(p.ours.calls-recorded))
	return nil
}

func (b *bench) seconds(n int) time.Duration {
	return time.Duration(b.scaled(1000*n)) * time.Millisecond
}
