package main

import (
	"context"
	"errors"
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

// A view is a report's query, and the same calls in SQL.
type view struct{ work, query, where string }

// reports loads an agent's calls once. It stops on the way, to time the filters that have no stored tally.
func (b *bench) reports(ctx context.Context) error {
	calls, some := newHistory(b.scaled(10_000_000), inTurns), b.scaled(3_000_000)
	size := func() string { return count(calls.made) + " calls in " + count(calls.made*3/10) + " turns" }
	return b.withServer(ctx, []string{large}, func(s *server) error {
		if err := s.fill(ctx, large, calls, some); err != nil {
			return err
		}
		since := calls.startOf(some / 2).UTC().Format(time.RFC3339)
		err := b.firstViews(ctx, s,
			view{"First view of the later half of " + size(), "?since=" + since, "started_at >= '" + since + "'"},
			view{"First view of two tags there", "?tag=region:eu&tag=plan:pro", `tags @> '{"region": "eu", "plan": "pro"}'`},
			view{"First view of one tag there", "?tag=region:eu", `tags @> '{"region": "eu"}'`})
		if err != nil {
			return err
		}
		if _, err := execute(s.command("export", large)); err != nil {
			return err
		}
		if err := errors.Join(b.peakMemory(s, "Server memory, for those views and an export"), s.fill(ctx, large, calls, calls.planned)); err != nil {
			return err
		}
		work := "Report on " + size()
		if err := b.firstViews(ctx, s, view{work + ", after a restart", "", "true"}); err != nil {
			return err
		}
		bySQL := b.figures[len(b.figures)-1].baseline.median()
		return b.eachRound(func() error {
			return s.duringIngest(ctx, calls, func() error {
				took, err := timed(s.get(ctx, apiPath(large, "report")))
				b.figures.add(race(work+", during ingest", percentileSQL), ms(took), bySQL)
				return err
			})
		})
	})
}

// fill imports calls until it has made so many, and lets Postgres settle as it would have over time.
func (s *server) fill(ctx context.Context, experiment string, calls *history, until int) error {
	for calls.made < until {
		lines := calls.stream(min(1_000_000, until-calls.made))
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

// firstViews restarts the server and its Postgres in each round, so that every first view really is one.
func (b *bench) firstViews(ctx context.Context, s *server, views ...view) error {
	return b.eachRound(func() error {
		if err := s.restart(); err != nil {
			return err
		}
		for _, v := range views {
			ours, err := timed(s.get(ctx, apiPath(large, "report"+v.query)))
			theirs, sqlErr := timed(func() error { return s.execute(ctx, percentiles(v.where)) })
			if err = errors.Join(err, sqlErr); err != nil {
				return err
			}
			b.figures.add(race(v.work, percentileSQL), ms(ours), ms(theirs))
		}
		return nil
	})
}

// percentiles is plain SQL for four metrics by arm, with no intervals, turns or
// censoring, and with the memory to sort in.
func percentiles(condition string) string {
	query := "SET work_mem = '512MB'; SELECT arm"
	for _, column := range []string{"ttft_ms", "itl_ms", "total_ms", "output_tokens"} {
		query += ", percentile_disc('{0.5, 0.9, 0.95, 0.99}'::float8[]) WITHIN GROUP (ORDER BY " + column + ")"
	}
	return query + " FROM calls WHERE " + condition + " GROUP BY arm"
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
		b.figures.add(measure{work: work, unit: "MB"}, megabytes(peak))
	}
	return err
}
