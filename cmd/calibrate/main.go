// Calibrate measures how often reports are wrong. It draws calls from worlds whose
// truth is known, puts them through the real tally and report, and prints the
// rates as Markdown. It exits 1 if a case misses its bound.
//
//	go run ./cmd/calibrate -runs 1000 -trace AzureLLMInferenceTrace_conv.csv
package main

import (
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
)

func main() {
	debug.SetGCPercent(1000) // runs keep little and discard much
	os.Exit(run(os.Args[1:], os.Stdout, os.Stderr))
}

func run(args []string, stdout, stderr io.Writer) int {
	flags := flag.NewFlagSet("calibrate", flag.ContinueOnError)
	flags.SetOutput(stderr)
	runs := flags.Uint("runs", 1000, "simulated experiments for each case")
	seed := flags.Uint64("seed", 1, "seed of the random numbers")
	only := new(regexp.Regexp)
	flags.TextVar(only, "only", regexp.MustCompile(""), "run only the cases whose name or heading matches this `regexp`")
	var lengths []float64
	flags.Func("trace", "CSV `file` with a GeneratedTokens column; adds the cases with real output lengths", func(path string) (err error) {
		lengths, err = ReadLengths(path)
		return err
	})
	if flags.Parse(args) != nil {
		return 2
	}
	tables := selected(Tables(lengths), only)
	if len(tables) == 0 || *runs == 0 {
		fmt.Fprintln(stderr, "nothing to run: -only matches no case, or -runs is 0")
		return 2
	}
	code := 0
	for _, table := range tables {
		if !printTable(stdout, table, int(*runs), *seed) {
			code = 1
		}
	}
	return code
}

func selected(tables []Table, only *regexp.Regexp) []Table {
	for i, table := range tables {
		tables[i].Cases = slices.DeleteFunc(table.Cases, func(c Case) bool {
			return !only.MatchString(table.Title) && !only.MatchString(c.Name)
		})
	}
	return slices.DeleteFunc(tables, func(table Table) bool { return len(table.Cases) == 0 })
}

// printTable prints each row as soon as it is measured, and reports whether all kept their bounds.
func printTable(w io.Writer, table Table, runs int, seed uint64) (kept bool) {
	header := slices.Concat([]string{table.Title}, table.Usual, []string{"Tailgate", "Bound"})
	fmt.Fprintf(w, "| %s |\n|%s\n", strings.Join(header, " | "), strings.Repeat("---|", len(header)))
	kept = true
	for _, c := range table.Cases {
		shares, row := c.Run(runs, seed), []string{c.Name}
		for method := range table.Usual {
			row = append(row, percent(shares[method]))
		}
		share, bound := shares[Tailgate], boundText(c)
		if share < c.Least || share > c.Most {
			kept, bound = false, bound+": MISSED"
		}
		fmt.Fprintf(w, "| %s | **%s** | %s |\n", strings.Join(row, " | "), percent(share), bound)
	}
	fmt.Fprintln(w)
	return kept
}

func boundText(c Case) string {
	switch {
	case c.Least > 0:
		return "at least " + percent(c.Least)
	case c.Most == 0:
		return "never"
	case c.Most < 1:
		return "at most " + percent(c.Most)
	}
	return "none"
}

func percent(share float64) string { return strconv.FormatFloat(100*share, 'g', 3, 64) + "%" }
