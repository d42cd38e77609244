package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/logfile"
)

const filesHelp = `A FILE is CSV, JSON Lines or JSON, plain or gzipped, or the per-request output of
LLMPerf, vLLM, guidellm, AIPerf, promptfoo, Langfuse, LiteLLM, OpenRouter, JMeter
or k6; "-" is standard input. With no arm column, each file is an arm named after
it, and ARM=FILE picks the name. How each file was read goes to standard error.`

// fileFlags are the flags of the commands that read files of calls.
type fileFlags logfile.Options

func (f *fileFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.Columns, "column", nil, "read `FIELD=NAME[:UNIT]`, like arm=prompt_id or total=ttft+generation_time:s; may be repeated")
	flags.StringArrayVar(&f.Endings, "ending", nil, "tell how calls ended by an `ENDING:CONDITION`, like timeout:timed_out=true or 'error:status_code!=200'; may be repeated")
	flags.StringVar(&f.TimeUnit, "time-unit", "", "the `unit` of times whose column names none: s, ms, us, ns")
	addChoice(cmd, &f.Decimal, "decimal", "the decimal mark", "auto", "point", "comma")
	addChoice(cmd, &f.Dates, "dates", "the order in dates like 03/04/2027", "auto", "dmy", "mdy")
	flags.BoolVar(&f.SkipBad, "skip-bad-rows", false, "leave out and count the rows that cannot be read")
	flags.Func("turn-gap", "the longest `wait` between calls of one turn (default 60s)", func(text string) error { return f.TurnGap.UnmarshalText([]byte(text)) })
	flags.StringVar(&f.Control, "control", "", "the `ARM` to compare the others with (default one named control or baseline, or else the first)")
	flags.Func("covariate", "compare calls that are alike in this `COLUMN`: a count that no arm can change, like the question's length (default request_bytes)", func(name string) error {
		f.Columns = append(f.Columns, "request_bytes="+name)
		return nil
	})
	flags.Func("weights", "the planned `split`, like a=50,b=50, which turns on the checks of counts", f.addWeights)
}

func (f *fileFlags) addWeights(text string) error {
	weights, err := parseWeights(text)
	f.Weights = append(f.Weights, weights...)
	return err
}

func (f *fileFlags) options(env *environment, where []string) (o logfile.Options, err error) {
	o = logfile.Options(*f)
	o.Stdin = env.stdin
	if o.Where, err = arms.ParseTags(where, "="); err != nil {
		return o, fmt.Errorf("--where: %w", err)
	}
	return o, nil
}
