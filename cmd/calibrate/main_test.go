package main

import (
	"strings"
	"testing"
)

func TestChosenCasesPrintAsATable(t *testing.T) {
	var out, errors strings.Builder
	code := run([]string{"-runs", "5", "-only", "called faster: a file"}, &out, &errors)
	const want = `| A real gap is found | Usual, independent | Usual, clustered | Tailgate | Bound |
|---|---|---|---|---|
| The trap is called faster: a file | 100% | 100% | **0%** | never |

`
	if code != 0 || out.String() != want {
		t.Errorf("exit %d\n%s%s", code, &out, &errors)
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	for want, args := range map[string][]string{
		"matches no case": {"-only", "no such case"},
		"missing.csv":     {"-trace", "missing.csv"},
	} {
		var out, errors strings.Builder
		if code := run(args, &out, &errors); code != 2 || !strings.Contains(errors.String(), want) {
			t.Errorf("%v: exit %d, %s", args, code, &errors)
		}
	}
}
