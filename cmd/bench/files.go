package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5"
)

// withFile passes use a CSV of a million calls.
func (b *bench) withFile(use func(path, size string) error) error {
	path, n := filepath.Join(b.dir, "calls.csv"), b.scaled(1_000_000)
	defer os.Remove(path)
	if err := newHistory(n, singly).save(path, n); err != nil {
		return err
	}
	return use(path, count(n)+" calls")
}

func (b *bench) imports(ctx context.Context) error {
	return b.withFile(func(path, size string) error {
		return b.eachRound(func() error {
			return b.withServer(ctx, []string{large}, func(s *server) error {
				ours, err := execute(s.command("import", large, path))
				if err != nil {
					return err
				}
				bare, err := s.copyAgain(ctx)
				if err == nil {
					b.figures.add(race("import of "+size, "binary COPY"), ms(ours), ms(bare))
				}
				return err
			})
		})
	})
}

// copyAgain empties the table of calls, and times a COPY of the same rows back into it.
func (s *server) copyAgain(ctx context.Context) (took time.Duration, err error) {
	rows, err := os.Create(filepath.Join(s.dir, "rows"))
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	err = s.withSQL(ctx, func(conn *pgx.Conn) error {
		if _, err := conn.PgConn().CopyTo(ctx, rows, "COPY calls TO STDOUT (FORMAT binary)"); err != nil {
			return err
		}
		if _, err := rows.Seek(0, 0); err != nil {
			return err
		}
		if err := s.execute(ctx, "TRUNCATE calls", "CHECKPOINT"); err != nil {
			return err
		}
		took, err = timed(func() error {
			_, err := conn.PgConn().CopyFrom(ctx, rows, "COPY calls FROM STDIN (FORMAT binary)")
			return err
		})
		return err
	})
	return took, err
}

// pandasScript reads only a log's usual columns: all of ours, many of them empty, would flatter us.
const pandasScript = `import sys, pandas
metrics = ["ttft_ms", "itl_ms", "total_ms", "output_tokens"]
calls = pandas.read_csv(sys.argv[1], usecols=["id", "started_at", "arm", "unit", "ending"] + metrics)
print(calls.groupby("arm")[metrics].quantile([0.5, 0.9, 0.95, 0.99]))`

func (b *bench) compare(ctx context.Context) error {
	return b.withFile(func(path, size string) error {
		return b.eachRound(func() error {
			ours, ourPeak, err := wholeProcess(exec.CommandContext(ctx, b.binary, "compare", path))
			if err != nil {
				return err
			}
			theirs, theirPeak, err := wholeProcess(exec.CommandContext(ctx, b.python, "-c", pandasScript, path))
			if err != nil {
				return fmt.Errorf("%w\nInstall python3-pandas, or name another Python with -python", err)
			}
			work := "compare on a CSV of " + size
			b.figures.add(race(work+": time", "pandas"), ms(ours), ms(theirs))
			b.figures.add(measure{work: work + ": memory", unit: "MB", against: "pandas"}, ourPeak, theirPeak)
			return nil
		})
	})
}

// wholeProcess runs a command and watches its peak memory in MB. The kernel's
// figure at exit would include this program's own, from before the exec.
func wholeProcess(cmd *exec.Cmd) (took time.Duration, peak float64, err error) {
	cmd.Stderr = os.Stderr
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return 0, 0, err
	}
	exited := make(chan error)
	go func() { exited <- cmd.Wait() }()
	for looks := time.Tick(5 * time.Millisecond); ; {
		select {
		case err := <-exited:
			return time.Since(start), megabytes(peak), err
		case <-looks:
			now, _ := memory(fmt.Sprint(cmd.Process.Pid), "VmHWM") // 0 once it has gone
			peak = max(peak, now)
		}
	}
}
