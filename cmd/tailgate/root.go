package main

import (
	"fmt"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// release is set by the linker for a release build.
var release string

func newRootCommand(env *environment) *cobra.Command {
	root := &cobra.Command{
		Use:   "tailgate",
		Short: "A/B latency experiments for LLM calls, with the timeouts counted",
		Example: `  tailgate demo
  tailgate serve --config tailgate.yaml
  tailgate compare calls.csv`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(env.stdin)
	root.SetOut(env.stdout)
	root.SetErr(env.stderr)
	root.SetFlagErrorFunc(usageError)
	addGroup(root, "Run:", newDemoCommand(env), newServeCommand(env), newShardCommand(env))
	addGroup(root, "Manage:", newListCommand(env), newHistoryCommand(env), newApplyCommand(env), newRampCommand(env), newWeightsCommand(env), newPauseCommand(env), newResumeCommand(env), newFinishCommand(env), newDeleteCommand(env))
	addGroup(root, "Judge:", newReportCommand(env), newGateCommand(env), newReplayCommand(env), newCompareCommand(env), newPlanCommand(env))
	addGroup(root, "Move data:", newImportCommand(env), newExportCommand(env), newRebuildCommand(env))
	addBuiltIns(root)
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}

func addBuiltIns(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"})
	help.Example = "  tailgate help report"
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.Example = "  source <(tailgate completion bash)"
	for _, shell := range completion.Commands() {
		shell.Example = "  tailgate completion " + shell.Name()
	}
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && release == "" {
		return info.Main.Version
	}
	return release
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nUsage: %s\nSee '%s --help'", err, cmd.UseLine(), cmd.CommandPath())
}

// takes checks a command's arguments against their names. A last name that ends
// in "..." stands for one or more.
func takes(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		repeats := len(names) > 0 && strings.HasSuffix(names[len(names)-1], "...")
		switch {
		case len(args) < len(names):
			return usageError(cmd, fmt.Errorf("%s is missing", strings.TrimSuffix(names[len(args)], "...")))
		case len(args) > len(names) && !repeats:
			return usageError(cmd, fmt.Errorf("unexpected argument %q", args[len(names)]))
		case slices.Contains(args, ""): // as a shell variable that is not set gives
			return usageError(cmd, fmt.Errorf("%s is empty", strings.TrimSuffix(names[min(slices.Index(args, ""), len(names)-1)], "...")))
		}
		return nil
	}
}
