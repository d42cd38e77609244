package replay

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// installed names what git ignores and an app's code needs all the same. Nothing
// else is lent to a checkout: a build's output would bring today's code with it.
var installed = []string{"node_modules", ".venv", "venv", ".env"}

// checkout is a temporary copy of a commit's files, in which a command can run.
type checkout struct {
	parent string
	top    string         // of the copy
	dir    string         // the copy of the working directory
	today  *regexp.Regexp // matches the top of the repository in a path
}

// checkOut touches neither the repository's index nor its working tree.
func (c *gitCommit) checkOut() (_ *checkout, err error) {
	output, err := c.git("", "rev-parse", "--show-toplevel")
	if err != nil {
		return nil, err
	}
	top := filepath.FromSlash(strings.TrimSpace(string(output)))
	here, err := filepath.Abs(".")
	if err == nil {
		here, err = filepath.EvalSymlinks(here)
	}
	if err == nil {
		here, err = filepath.Rel(top, here)
	}
	if err != nil || !filepath.IsLocal(here) {
		return nil, fmt.Errorf("with --baseline, --exec must be run inside the repository, %s", top)
	}
	parent, err := os.MkdirTemp("", "tailgate-baseline-")
	if err != nil {
		return nil, err
	}
	copied := &checkout{parent: parent, top: filepath.Join(parent, filepath.Base(top)), today: regexp.MustCompile(regexp.QuoteMeta(top) + `($|[^\w.-])`)}
	copied.dir = filepath.Join(copied.top, here)
	if err := copied.fill(gitCommit{dir: top, hash: c.hash}); err != nil {
		return nil, errors.Join(fmt.Errorf("check out %s: %w", c.label, err), copied.remove())
	}
	return copied, nil
}

func (c *checkout) fill(from gitCommit) error {
	ignored, err := from.git("", "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	if err != nil {
		return err
	}
	from.index = filepath.Join(c.parent, "git.index")
	if _, err := from.git("", "read-tree", from.hash); err != nil {
		return err
	}
	if _, err := from.git("", "checkout-index", "--all", "--prefix="+c.top+string(filepath.Separator)); err != nil {
		return err
	}
	for name := range strings.SplitSeq(string(ignored), "\x00") {
		if slices.Contains(installed, path.Base(name)) {
			// It fails where the commit has no such folder, or has the file itself.
			_ = os.Symlink(filepath.Join(from.dir, name), filepath.Join(c.top, name))
		}
	}
	return os.MkdirAll(c.dir, 0o700)
}

// redirect points paths into the repository at the copy, so that a command or a
// search path that names today's code in full does not run it on both sides.
func (c *checkout) redirect(text string) string {
	return c.today.ReplaceAllString(text, strings.ReplaceAll(c.top, "$", "$$")+"$1")
}

func (c *checkout) remove() error { return os.RemoveAll(c.parent) }
