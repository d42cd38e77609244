package main

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// BenchmarkCompare times the whole command on a CSV of a million calls by 100,000 users.
func BenchmarkCompare(b *testing.B) {
	path := filepath.Join(b.TempDir(), "calls.csv")
	file, err := os.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	out, random, start := bufio.NewWriter(file), rand.New(rand.NewPCG(1, 2)), time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	fmt.Fprintln(out, "id,started_at,arm,unit,ending,ttft_ms,total_ms,input_tokens,output_tokens,region")
	for i := range 1_000_000 {
		unit, ttft, ending := random.IntN(100_000), math.Exp(6+random.NormFloat64()/2), "ok"
		if random.IntN(100) == 0 {
			ending = "timeout"
		}
		fmt.Fprintf(out, "c%d,%s,%s,u%d,%s,%.3f,%.3f,%d,%d,%s\n", i, start.Add(time.Duration(i)*777*time.Millisecond).Format(time.RFC3339Nano),
			[]string{"control", "concise"}[unit%2], unit, ending, ttft, ttft+math.Exp(7.5+random.NormFloat64()/2),
			100+random.IntN(3900), 10+random.IntN(590), []string{"eu", "us", "ap"}[unit%3])
	}
	if err := out.Flush(); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		if code := run(b.Context(), []string{"compare", path}, &environment{stdout: io.Discard, stderr: io.Discard}); code != 0 {
			b.Fatalf("exit code %d", code)
		}
	}
}
