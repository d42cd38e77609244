package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/callfile"
)

const filesHelp = `A FILE is CSV, JSON Lines or JSON, plain or gzipped, or the per-request output of
LLMPerf, vLLM, guidellm, AIPerf or promptfoo; "-" is standard input. With no arm
column, each file is an arm named after it, and ARM=FILE picks the name. How each
file was read goes to standard error.`

// fileFlags are the flags of the commands that read files of calls.
type fileFlags struct {
	callfile.Options
	control string
	weights []arms.Arm
}

func (f *fileFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.Columns, "column", nil, "read `FIELD=NAME[:UNIT]`, like arm=prompt_id or total=ttft+generation_time:s; may be repeated")
	flags.StringArrayVar(&f.Endings, "ending", nil, "tell how calls ended by an `ENDING:CONDITION`, like timeout:timed_out=true or 'error:status_code!=200'; may be repeated")
	flags.StringVar(&f.TimeUnit, "time-unit", "", "the `unit` of times whose column names none: s, ms, us, ns")
	addChoice(cmd, &f.Decimal, "decimal", "the decimal mark", "auto", "point", "comma")
	addChoice(cmd, &f.Dates, "dates", "the order in dates like 03/04/2027", "auto", "dmy", "mdy")
	flags.BoolVar(&f.SkipBad, "skip-bad-rows", false, "leave out and count the rows that cannot be read")
	flags.StringVar(&f.control, "control", "", "the `ARM` to compare the others with (default one named control or baseline, or else the first)")
	flags.Func("weights", "the planned `split`, like a=50,b=50, which turns on the checks of counts", f.addWeights)
}

func (f *fileFlags) addWeights(text string) error {
	for pair := range strings.SplitSeq(text, ",") {
		at := strings.LastIndex(pair, "=")
		weight, err := strconv.ParseFloat(strings.Trim(pair[at+1:], " %"), 64)
		if at < 0 || err != nil {
			return fmt.Errorf("%q must be ARM=WEIGHT, like control=50", pair)
		}
		f.weights = append(f.weights, arms.Arm{Name: strings.TrimSpace(pair[:at]), Weight: &weight})
	}
	return nil
}

func (f *fileFlags) read(ctx context.Context, env *environment, files, where []string, each func(*arms.Call) error) (contents *callfile.Contents, err error) {
	if f.Where, err = arms.ParseTags(where, "="); err != nil {
		return nil, fmt.Errorf("--where: %w", err)
	}
	f.Stdin = env.stdin
	return callfile.Read(ctx, files, &f.Options, each)
}

// experiment describes a phase of the files as the flags do.
func (f *fileFlags) experiment(name string, phase callfile.Phase) (e *arms.Experiment, err error) {
	e = &arms.Experiment{Name: name, Assignment: arms.External, Observational: f.weights == nil, Timeout: min(phase.Timeout, arms.Duration(arms.MaxTimeout))}
	if e.Arms, err = f.weigh(phase.Arms); err != nil {
		return nil, err
	}
	control := indexOfArm(e.Arms, f.control)
	if f.control != "" && control < 0 {
		return nil, fmt.Errorf("--control: there is no arm %q; the arms are %q", f.control, e.ArmNames())
	}
	for _, usual := range usualControls {
		if control < 0 {
			control = indexOfArm(e.Arms, usual)
		}
	}
	if control > 0 {
		e.Arms = slices.Concat(e.Arms[control:control+1], e.Arms[:control], e.Arms[control+1:])
	}
	e.SetDefaults()
	return e, e.Check()
}

// weigh returns the arms that were seen, and any that have a weight but no calls.
func (f *fileFlags) weigh(seen []string) ([]arms.Arm, error) {
	all := slices.Clone(f.weights)
	for _, name := range seen {
		switch at := indexOfArm(all, name); {
		case at >= 0 && (all[at].Name == name || !slices.Contains(seen, all[at].Name)):
			all[at].Name = name
		case f.weights != nil:
			return nil, fmt.Errorf("--weights has no weight for the arm %q; the arms are %q", name, seen)
		default:
			all = append(all, arms.Arm{Name: name})
		}
	}
	if len(all) == 0 { // a gate still has to say that it has no data
		all = []arms.Arm{{Name: cmp.Or(f.control, usualControls[0])}}
	}
	return all, nil
}

var usualControls = []string{"control", "baseline", "base", "before", "old", "main"}

// indexOfArm prefers the exact name to one in another letter case.
func indexOfArm(among []arms.Arm, name string) int {
	if at := slices.IndexFunc(among, func(arm arms.Arm) bool { return arm.Name == name }); at >= 0 {
		return at
	}
	return slices.IndexFunc(among, func(arm arms.Arm) bool { return strings.EqualFold(arm.Name, name) })
}
