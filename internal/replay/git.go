package replay

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// longestLabel is the longest ref that is shown in full, in place of its commit.
const longestLabel = 30

// gitCommit is a commit of the git repository that holds a folder.
type gitCommit struct {
	dir    string // absolute
	prefix string // dir, from the top of the repository
	hash   string
	label  string
	index  string // a file to use in place of the repository's index
}

// findCommit resolves a ref in the repository that holds dir.
func findCommit(dir, ref string) (*gitCommit, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	c := &gitCommit{dir: dir, label: ref}
	prefix, err := c.git("", "rev-parse", "--show-prefix")
	if err != nil {
		return nil, err
	}
	hash, err := c.git("", "rev-parse", "--quiet", "--verify", "--end-of-options", ref+"^{commit}")
	if err != nil {
		return nil, fmt.Errorf("git has no commit %q: a shallow checkout must fetch it first, and a remote branch is written like origin/main", ref)
	}
	c.prefix, c.hash = strings.TrimSuffix(string(prefix), "\n"), strings.TrimSpace(string(hash))
	if len(ref) > longestLabel {
		c.label = c.hash[:8]
	}
	return c, nil
}

// pathOf returns a file's path from the top of the repository, if it is inside.
func (c *gitCommit) pathOf(name string) (path string, inside bool) {
	path, err := filepath.Abs(name)
	if err == nil {
		path, err = filepath.Rel(c.dir, path)
	}
	path = filepath.Join(c.prefix, path)
	return path, err == nil && filepath.IsLocal(path)
}

// readFile reads a file as it was at the commit. One outside the repository has
// no history, and is read as it is.
func (c *gitCommit) readFile(name string) ([]byte, error) {
	path, inside := c.pathOf(name)
	if !inside {
		return os.ReadFile(name)
	}
	answer, err := c.git(c.hash+":"+filepath.ToSlash(path)+"\n", "cat-file", "--batch=%(objecttype)", "--follow-symlinks")
	if err != nil {
		return nil, err
	}
	content, found := bytes.CutPrefix(answer, []byte("blob\n"))
	if !found {
		return nil, &fs.PathError{Op: "read", Path: name, Err: fs.ErrNotExist}
	}
	return bytes.TrimSuffix(content, []byte("\n")), nil // git's own line break
}

func (c *gitCommit) git(input string, args ...string) ([]byte, error) {
	command := exec.Command("git", args...)
	command.Dir, command.Stdin = c.dir, strings.NewReader(input)
	if c.index != "" {
		command.Env = append(os.Environ(), "GIT_INDEX_FILE="+c.index)
	}
	output, err := command.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		return nil, fmt.Errorf("git: %s", bytes.TrimSpace(failed.Stderr))
	}
	return output, err
}
