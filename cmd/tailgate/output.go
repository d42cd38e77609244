package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/tailgate-ab/tailgate/internal/gate"
	"github.com/tailgate-ab/tailgate/internal/render"
	"github.com/tailgate-ab/tailgate/internal/report"
	"github.com/tailgate-ab/tailgate/web"
)

func (env *environment) writeReport(r *report.Report, format string) error {
	switch format {
	case "json":
		return render.JSON(env.stdout, r)
	case "markdown":
		return render.Markdown(env.stdout, r)
	case "html":
		return web.WriteStandalone(env.stdout, r, nil)
	default:
		return render.Text(env.stdout, r)
	}
}

func (f *gateFlags) options() gate.Options {
	return gate.Options{UndecidedPasses: f.undecided == "pass"}
}

// writeVerdict writes a gate's result and returns it as the command's exit code.
func (env *environment) writeVerdict(r *report.Report, result *gate.Result, format string) (err error) {
	if format == "html" {
		if shown := result.Shown(); len(shown) > 0 {
			r = shown[0]
		}
		err = web.WriteStandalone(env.stdout, r, result)
	} else {
		err = result.Write(env.stdout, format)
	}
	if err != nil {
		return err
	}
	return exitCode(result.ExitCode())
}

// progress returns a bar on standard error; a total of -1 is unknown. In a log,
// where a line cannot be redrawn, it is drawn seldom and on lines of its own.
func (env *environment) progress(total int64, description string, more ...progressbar.Option) *progressbar.ProgressBar {
	options := []progressbar.Option{
		progressbar.OptionSetDescription(description), progressbar.OptionShowCount(), progressbar.OptionSetWidth(24),
		progressbar.OptionSetSpinnerChangeInterval(0),
	}
	if file, ok := env.stderr.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		options = append(options, progressbar.OptionSetWriter(file), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	} else {
		options = append(options, progressbar.OptionSetWriter(lineWriter{env.stderr}), progressbar.OptionThrottle(5*time.Second))
	}
	return progressbar.NewOptions64(total, append(options, more...)...)
}

// lineWriter turns each drawing of a bar into a line, and drops the blanks that erase it.
type lineWriter struct{ io.Writer }

func (w lineWriter) Write(drawing []byte) (n int, err error) {
	if line := bytes.TrimSpace(drawing); len(line) > 0 {
		_, err = fmt.Fprintf(w.Writer, "%s\n", line)
	}
	return len(drawing), err
}
