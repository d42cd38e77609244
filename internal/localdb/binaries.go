package localdb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"

	embeddedpostgres "github.com/fergusstrange/embedded-postgres/v2"
)

const oldestMajor = 14

// installPatterns are where packages put the server's programs without adding them to PATH.
var installPatterns = []string{
	"/usr/lib/postgresql/*/bin",
	"/usr/pgsql-*/bin",
	"/usr/libexec/postgresql*",
	"/opt/homebrew/opt/postgresql*/bin",
	"/usr/local/opt/postgresql*/bin",
	"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
	"/Applications/Postgres.app/Contents/Versions/*/bin",
	`C:\Program Files\PostgreSQL\*\bin`,
}

var downloads = map[string]embeddedpostgres.PostgresVersion{
	"":   embeddedpostgres.V17,
	"15": embeddedpostgres.V15,
	"16": embeddedpostgres.V16,
	"17": embeddedpostgres.V17,
	"18": embeddedpostgres.V18,
}

// binaries returns the folder of Postgres's programs of a major version, or of
// the newest when major is empty. The release function may be nil.
func binaries(ctx context.Context, major string) (dir string, release func() error, err error) {
	if dir := installed(searchPath(), major); dir != "" {
		return dir, nil, nil
	}
	return download(ctx, embeddedpostgres.DownloadProvider{}, major)
}

func searchPath() []string {
	dirs := filepath.SplitList(os.Getenv("PATH"))
	for _, pattern := range installPatterns {
		found, _ := filepath.Glob(pattern) // fails only on a malformed pattern
		dirs = append(dirs, found...)
	}
	return slices.DeleteFunc(dirs, func(dir string) bool { return !filepath.IsAbs(dir) })
}

func installed(dirs []string, major string) string {
	best, newest := "", oldestMajor-1
	for _, dir := range dirs {
		switch found := majorIn(dir); {
		case strconv.Itoa(found) == major:
			return dir
		case major == "" && found > newest:
			best, newest = dir, found
		}
	}
	return best
}

var versionLine = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// majorIn is 0 unless dir holds a server that runs.
func majorIn(dir string) int {
	if _, err := exec.LookPath(filepath.Join(dir, "initdb")); err != nil {
		return 0
	}
	output, _ := exec.Command(filepath.Join(dir, "postgres"), "--version").Output()
	match := versionLine.FindSubmatch(output)
	if match == nil {
		return 0
	}
	major, _ := strconv.Atoi(string(match[1]))
	return major
}

func download(ctx context.Context, provider embeddedpostgres.DownloadProvider, major string) (string, func() error, error) {
	version, ok := downloads[major]
	if !ok {
		return "", nil, missing(major, errors.New("there is no download of that version"))
	}
	root := os.Geteuid() == 0
	if root { // Postgres's account cannot reach root's own cache
		provider.CacheDir = cmp.Or(provider.CacheDir, "/var/cache/tailgate-postgres")
	}
	slog.Info("Postgres is not installed; using a downloaded copy", "version", version)
	copied, err := provider.Acquire(ctx, embeddedpostgres.BinaryRequest{Version: version, GOOS: runtime.GOOS, GOARCH: runtime.GOARCH})
	if err != nil {
		return "", nil, missing(major, err)
	}
	if root {
		err = errors.Join(os.Chmod(provider.CacheDir, 0o755), os.Chmod(filepath.Dir(copied.Dir), 0o755))
	}
	return filepath.Join(copied.Dir, "bin"), copied.Release, err
}

func missing(major string, cause error) error {
	need, apt, brew := fmt.Sprintf("Postgres %d or newer", oldestMajor), "postgresql", "postgresql@17"
	if major != "" {
		need, apt, brew = "Postgres "+major+", which made this data,", "postgresql-"+major, "postgresql@"+major
	}
	return fmt.Errorf("%s is not installed and could not be downloaded: %w\n"+
		"Install it (apt install %s; brew install %s), or name another server with --database-url", need, cause, apt, brew)
}
