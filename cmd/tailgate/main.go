// Command tailgate runs and reads A/B latency experiments on LLM calls.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
)

// exitBadInput is for bad usage, bad input, and a server that cannot be reached.
// The other codes are a gate's verdict.
const exitBadInput = 2

// environment is all that a command may use of its process.
type environment struct {
	stdin          io.Reader
	stdout, stderr io.Writer // results, and progress
	getenv         func(string) string
}

// exitCode ends a command that has said all it has to say.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(run(ctx, os.Args[1:], &environment{os.Stdin, os.Stdout, os.Stderr, os.Getenv}))
}

func run(ctx context.Context, args []string, env *environment) int {
	root := newRootCommand(env)
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	if err != nil {
		fmt.Fprintln(env.stderr, "tailgate:", err)
		return exitBadInput
	}
	return 0
}
