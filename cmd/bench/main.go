// Bench measures the tailgate binary, with its default settings, beside what it
// is to be compared with: a bare Echo proxy, plain SQL and pandas. It needs
// Linux, sends nothing beyond loopback, and writes Markdown.
//
//	go run ./cmd/bench
//	go run ./cmd/bench -sections proxy,wide -rounds 1 -scale 0.1
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// bench is one run.
type bench struct {
	binary, python string
	self           string // this program
	rounds         int
	scale          float64

	dir      string
	servers  int // started so far
	provider *httptest.Server
	env      []string // with which a proxy trusts the provider
	figures  figures
	growth   growth
}

var sections = map[string]func(*bench, context.Context) error{
	"proxy":   (*bench).proxy,
	"apps":    (*bench).apps,
	"reports": (*bench).reports,
	"import":  (*bench).imports,
	"compare": (*bench).compare,
	"wide":    (*bench).wide,
}

func main() {
	log.SetFlags(log.Ltime)
	if len(os.Args) == 3 && os.Args[1] == floorCommand {
		log.Fatal(serveFloor(os.Args[2]))
	}
	if len(os.Args) == 2 && os.Args[1] == appCommand {
		if err := runApp(); err != nil {
			log.Fatal(err)
		}
		return
	}
	var b bench
	names := flag.String("sections", "proxy,apps,reports,import,compare,wide", "what to measure")
	flag.IntVar(&b.rounds, "rounds", 3, "each figure is the median of so many rounds")
	flag.Float64Var(&b.scale, "scale", 1, "multiplies every size and duration")
	flag.StringVar(&b.binary, "binary", "", "the `path` of the tailgate to measure (default: build this module's)")
	flag.StringVar(&b.python, "python", "/usr/bin/python3", "a Python that has pandas")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := b.run(ctx, strings.Split(*names, ","))
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

// run goes on after a section fails, so that a long run still prints the rest.
func (b *bench) run(ctx context.Context, names []string) (err error) {
	if i := slices.IndexFunc(names, func(name string) bool { return sections[name] == nil }); i >= 0 {
		return fmt.Errorf("there is no section %q: see -help", names[i])
	}
	if b.rounds < 1 || b.scale <= 0 {
		return errors.New("-rounds and -scale must be above 0")
	}
	if b.dir, err = os.MkdirTemp("", "tailgate-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if b.self, err = os.Executable(); err != nil {
		return err
	}
	if b.binary == "" {
		b.binary = filepath.Join(b.dir, "tailgate")
		if _, err := execute(exec.CommandContext(ctx, "go", "build", "-o", b.binary, "github.com/tailgate-ab/tailgate/cmd/tailgate")); err != nil {
			return err
		}
	} else if b.binary, err = filepath.Abs(b.binary); err != nil {
		return err
	}
	if err := b.startProvider(); err != nil {
		return err
	}
	defer b.provider.Close()
	for _, name := range names {
		took, failure := timed(func() error { return sections[name](b, ctx) })
		if log.Println("section", name, "took", took.Round(time.Second)); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", name, failure))
		}
	}
	fmt.Printf("%d cores, %s, scale %g, rounds %d.\n\n", runtime.NumCPU(), runtime.Version(), b.scale, b.rounds)
	return errors.Join(err, printTables(b.figures.table(), b.growth.table()))
}

// scaled applies -scale to a size.
func (b *bench) scaled(n int) int { return max(1, int(float64(n)*b.scale)) }

// eachRound stops at the first error.
func (b *bench) eachRound(do func() error) error {
	for round := range b.rounds {
		log.Println("round", round+1)
		if err := do(); err != nil {
			return err
		}
	}
	return nil
}
