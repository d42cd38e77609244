package logfile

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const stdinPath = "-"

// An input is one of a command's files.
type input struct {
	path, title string
	arm         string // of the rows that name none
	named       bool   // given as ARM=FILE, so that all its rows are in that arm
}

func parseInputs(args []string) ([]input, error) {
	inputs := make([]input, len(args))
	for i, arg := range args {
		in := input{path: arg}
		if _, err := os.Stat(arg); err != nil {
			if arm, path, ok := strings.Cut(arg, "="); ok && arm != "" && !strings.ContainsAny(arm, `/\`) {
				in = input{path: path, arm: arm, named: true}
			}
		}
		in.title = cmp.Or(when(in.path == stdinPath, "standard input"), in.path)
		if slices.ContainsFunc(inputs[:i], func(other input) bool {
			return filepath.Clean(other.path) == filepath.Clean(in.path) && (other.arm == in.arm || in.path == stdinPath)
		}) {
			return nil, fmt.Errorf("%s is given twice", in.title)
		}
		inputs[i] = in
	}
	for i := range inputs {
		if !inputs[i].named {
			inputs[i].arm = armName(&inputs[i], inputs)
		}
	}
	return inputs, nil
}

// armName names an arm after its file, or after as much of its path as tells it from the others.
func armName(in *input, all []input) string {
	for _, name := range []func(path string) string{fileStem, folderName, filepath.Base} {
		own := name(in.path)
		clash := func(other input) bool { return other.path != in.path && name(other.path) == own }
		if own != "profile_export" && !slices.ContainsFunc(all, clash) { // AIPerf's name for every run
			return own
		}
	}
	return filepath.ToSlash(in.path)
}

func fileStem(path string) string {
	name := cmp.Or(when(path == stdinPath, "stdin"), filepath.Base(path))
	if strings.EqualFold(filepath.Ext(name), ".gz") {
		name = name[:len(name)-len(".gz")]
	}
	return strings.TrimSuffix(name, filepath.Ext(name))
}

func folderName(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	return filepath.Base(filepath.Dir(path))
}
