package config

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tailgate-ab/tailgate/arms"
)

// places remembers the line of each key, by its path: "experiments[0].timeout".
type places struct {
	file  string
	lines map[string]int
}

// fault words a problem at a key. A key that is missing gets its parent's line.
func (p *places) fault(path, format string, args ...any) error {
	known := path
	for p.lines[known] == 0 && known != "" {
		known = known[:max(strings.LastIndexAny(known, ".["), 0)]
	}
	problem := fmt.Sprintf(format, args...)
	if path != "" {
		problem = path + ": " + problem
	}
	return p.faultAt(max(p.lines[known], 1), problem)
}

func (p *places) faultAt(line int, problem string) error {
	return fmt.Errorf("%s:%d: %s", p.file, line, problem)
}

func (p *places) locate(prefix string, err error) error {
	if field, ok := errors.AsType[*arms.FieldError](err); ok {
		return p.fault(prefix+field.Field, "%s", field.Problem)
	}
	return err
}
