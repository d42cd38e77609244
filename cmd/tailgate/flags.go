package main

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tailgate-ab/tailgate/arms"
	"github.com/tailgate-ab/tailgate/internal/client"
)

const defaultListen = "127.0.0.1:8080"

// choice is a flag that takes one of a few words. The first is the default.
type choice struct {
	value *string
	words []string
}

func addChoice(cmd *cobra.Command, value *string, name, usage string, words ...string) {
	*value = words[0]
	cmd.Flags().Var(choice{value, words}, name, usage+": "+strings.Join(words, ", "))
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}

func (c choice) String() string { return *c.value }
func (c choice) Type() string   { return "string" }

func (c choice) Set(word string) error {
	if *c.value = strings.ToLower(word); !slices.Contains(c.words, *c.value) {
		return fmt.Errorf("use one of %s", strings.Join(c.words, ", "))
	}
	return nil
}

// addServer adds --server to a command whose first argument is an experiment,
// and returns the way to a client for it.
func addServer(cmd *cobra.Command, env *environment) func() *client.Client {
	server := cmd.Flags().String("server", "", "the server's `URL` (default $TAILGATE_SERVER, or http://"+defaultListen+"); its token comes from $TAILGATE_TOKEN")
	connect := func() *client.Client {
		return client.New(cmp.Or(*server, env.getenv("TAILGATE_SERVER"), "http://"+defaultListen), env.getenv("TAILGATE_TOKEN"))
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 || !strings.Contains(cmd.Use, "EXPERIMENT") {
			return nil, cobra.ShellCompDirectiveDefault
		}
		experiments, _ := connect().Experiments(cmd.Context())
		var names []string
		for i := range experiments {
			names = append(names, experiments[i].Name)
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
	return connect
}

// reportFlags are the flags of every command that prints a report.
type reportFlags struct {
	format  string
	primary arms.Measure // zero unless given
	margin  arms.Percent // zero unless given
	where   []string     // TAG=VALUE
	by      string
	per     string
}

// addTo adds the flags. Gates pass "junit" as a further format.
func (f *reportFlags) addTo(cmd *cobra.Command, moreFormats ...string) {
	addChoice(cmd, &f.format, "format", "how to write the result", append([]string{"text", "json", "markdown", "html"}, moreFormats...)...)
	flags := cmd.Flags()
	flags.Func("primary", "the `measure` that decides, like total.p50", func(text string) error { return f.primary.UnmarshalText([]byte(text)) })
	flags.Func("margin", "the `change` that counts as the same, like 10%", func(text string) error { return f.margin.UnmarshalText([]byte(text)) })
	addChoice(cmd, &f.per, "per", "what the figures are about", string(arms.PerTurn), string(arms.PerCall))
	addWhere(cmd, &f.where)
	flags.StringVar(&f.by, "by", "", "repeat the comparison for each value of this `TAG`")
}

func addWhere(cmd *cobra.Command, where *[]string) {
	cmd.Flags().StringArrayVar(where, "where", nil, "only calls with this `TAG=VALUE`; may be repeated")
}

// storedFlags select among the calls that a server has stored.
type storedFlags struct {
	phase, since, until, source string
}

func (f *storedFlags) addTo(cmd *cobra.Command, defaultPhase string) {
	flags := cmd.Flags()
	flags.StringVar(&f.phase, "phase", "", "the phase's `number` (default "+defaultPhase+")")
	flags.StringVar(&f.since, "since", "", "only calls from this `time` on: 2027-01-31, 2027-01-31T09:00:00Z, or an age such as 24h")
	flags.StringVar(&f.until, "until", "", "only calls before this `time`")
	flags.StringVar(&f.source, "source", "", "only calls timed by this `clock`, like proxy or app")
}

// query words the flags as the API's parameters.
func (f *storedFlags) query(view *reportFlags) (url.Values, error) {
	tags, err := arms.ParseTags(view.where, "=")
	if err != nil {
		return nil, fmt.Errorf("--where: %w", err)
	}
	query := url.Values{}
	for name, value := range tags {
		query.Add("tag", name+":"+value)
	}
	for name, value := range map[string]string{
		"phase": f.phase, "since": f.since, "until": f.until, "source": f.source,
		"by": view.by, "per": view.per, "primary": view.primary.String(),
	} {
		if value != "" {
			query.Set(name, value)
		}
	}
	if view.margin != 0 {
		query.Set("margin", view.margin.String())
	}
	return query, nil
}

// gateFlags are the flags of every command that can give a verdict as its exit code.
type gateFlags struct {
	rules     []arms.Rule
	undecided string
}

func (f *gateFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().Func("rule", "a `limit` to hold every arm to, like 'ttft.p95 <= +10%'; may be repeated", func(text string) error {
		rule, err := arms.ParseRule(text)
		f.rules = append(f.rules, rule)
		return err
	})
	addChoice(cmd, &f.undecided, "undecided", "what too little evidence means (wait is exit code 3)", "wait", "pass")
}
