package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"
)

const (
	large         = "large"
	percentileSQL = "percentile_disc"
)

// turns times a report on an agent's calls.
func (b *bench) turns(ctx context.Context) error {
	calls := newHistory(b.scaled(10_000_000))
	calls.inTurns = true
	return b.withServer(ctx, []string{large}, func(s *server) error {
		if err := s.fill(ctx, large, calls); err != nil {
			return err
		}
		return b.eachRound(func(int) error {
			whole, err := s.percentiles(ctx, "true")
			if err != nil {
				return err
			}
			if err := s.restart(); err != nil {
				return err
			}
			took, err := timed(s.get(ctx, apiPath(large, "report")))
			work := "Report on " + count(calls.planned) + " calls in " + count(calls.planned*3/10) + " turns, after a restart"
			b.targets.add(target{work: work, unit: "ms", against: percentileSQL, speedupAtLeast: 150}, ms(took), ms(whole))
			return err
		})
	})
}

func (b *bench) reports(ctx context.Context) error {
	n := b.scaled(10_000_000)
	return b.withServer(ctx, []string{large}, func(s *server) error {
		calls := newHistory(n)
		if err := s.fill(ctx, large, calls); err != nil {
			return err
		}
		if err := b.eachRound(func(int) error { return b.reportRound(ctx, s, calls) }); err != nil {
			return err
		}
		if err := s.restart(); err != nil {
			return err
		}
		took, err := execute(s.command("export", large)) // once: it is the longest job of all
		if err != nil {
			return err
		}
		log.Println("exported in", took.Round(time.Millisecond))
		return b.peakMemory(s, "Server memory, exporting "+count(n)+" calls")
	})
}

// fill imports the planned calls, and lets Postgres settle as it would have over time.
func (s *server) fill(ctx context.Context, experiment string, calls *history) error {
	for calls.made < calls.planned {
		lines := calls.stream(min(1_000_000, calls.planned-calls.made))
		_, err := s.Import(ctx, experiment, lines)
		if lines.Close(); err != nil {
			return err
		}
		log.Println("imported", count(calls.made), "calls")
	}
	return s.execute(ctx, "VACUUM ANALYZE", "CHECKPOINT")
}

func (s *server) execute(ctx context.Context, statements ...string) error {
	return s.withSQL(ctx, func(conn *pgx.Conn) error {
		for _, statement := range statements {
			if _, err := conn.Exec(ctx, statement); err != nil {
				return fmt.Errorf("%.60s: %w", statement, err)
			}
		}
		return nil
	})
}

// reportRound begins with a restart, so that every first view really is one.
func (b *bench) reportRound(ctx context.Context, s *server, calls *history) error {
	whole, err := s.percentiles(ctx, "true")
	if err != nil {
		return err
	}
	tagged, err := s.percentiles(ctx, `tags @> '{"region": "eu"}'`)
	if err != nil {
		return err
	}
	if err := s.restart(); err != nil {
		return err
	}
	view := func(work, query string, baseline time.Duration, speedup float64) error {
		took, err := timed(s.get(ctx, apiPath(large, "report"+query)))
		if err == nil {
			b.targets.add(target{work: work, unit: "ms", against: percentileSQL, speedupAtLeast: speedup}, ms(took), ms(baseline))
		}
		return err
	}
	size := count(calls.planned) + " calls"
	if err := view("Report on "+size+", after a restart", "", whole, 50); err != nil {
		return err
	}
	err = s.duringIngest(ctx, calls, func() error {
		if err := view("Report on "+size+", during ingest", "", whole, 50); err != nil {
			return err
		}
		if err := view("One tag value there: first view", "?tag=region:eu", tagged, 1); err != nil {
			return err
		}
		return view("One tag value there: again", "?tag=region:eu", tagged, 20)
	})
	if err != nil {
		return err
	}
	return b.peakMemory(s, "Server memory, reporting on "+size)
}

// percentiles times plain SQL for four metrics by arm, with no intervals and no
// censoring, and with the memory to sort in.
func (s *server) percentiles(ctx context.Context, condition string) (time.Duration, error) {
	query := "SET work_mem = '512MB'; SELECT arm"
	for _, column := range []string{"ttft_ms", "itl_ms", "total_ms", "output_tokens"} {
		query += ", percentile_disc('{0.5, 0.9, 0.95, 0.99}'::float8[]) WITHIN GROUP (ORDER BY " + column + ")"
	}
	return timed(func() error { return s.execute(ctx, query+" FROM calls WHERE "+condition+" GROUP BY arm") })
}

// duringIngest runs do while 1,000 calls a second arrive.
func (s *server) duringIngest(ctx context.Context, calls *history, do func() error) error {
	var group errgroup.Group
	done := make(chan struct{})
	group.Go(func() error {
		for arrivals := time.Tick(100 * time.Millisecond); ; {
			if _, err := s.fetch(ctx, apiPath(large, "calls"), jsonLines, calls.lines(100)); err != nil {
				return err
			}
			select {
			case <-done:
				return nil
			case <-arrivals:
			}
		}
	})
	group.Go(func() error {
		defer close(done)
		time.Sleep(1500 * time.Millisecond) // past one delivery, and with calls waiting for the next
		return do()
	})
	return group.Wait()
}

func (b *bench) peakMemory(s *server, work string) error {
	peak, err := memory(s.pid(), "VmHWM")
	if err == nil {
		b.targets.add(target{work: work, unit: "MB", under: 300}, megabytes(peak))
	}
	return err
}
