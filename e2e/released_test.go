package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/tailgate-ab/tailgate/internal/servertest"
	"github.com/tailgate-ab/tailgate/internal/testenv"
)

var releasedBinary = flag.String("released-binary", "", "write testdata/released/figures.json.gz from this `binary` of the first release")

const releasedDir = "testdata/released"

// unpinned matches the places in an answer that may differ from the first
// release's: sentences, and forecasts, which say nothing of what was stored.
var unpinned = regexp.MustCompile(`\.(summary|notes|text|label|findings|finding|effect|advice|onset|withheld|outlook)$`)

// releasedViews are what is asked of a server, under /api/v1/experiments/.
var releasedViews = []string{
	"support-bot", "search", "shipped",
	"support-bot/report",
	"support-bot/report?phase=1", // retention has removed all its calls
	"support-bot/report?phase=2", // and some of these
	"support-bot/report?phase=2&since=2025-01-01",
	"support-bot/report?by=region",
	"support-bot/calls",
	"search/report",
	"search/report?phase=1",
	"search/report?tag=region:eu",
	"search/report?by=shop", // more values than have tallies
	"search/calls",
	"search/assignment?unit=user-1", "search/assignment?unit=user-2", "search/assignment?unit=user-3",
	"shipped/report",
}

func TestWhatTheFirstReleaseStoredGivesTheSameFigures(t *testing.T) {
	figures, dir := loadReleasedFigures(t), t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(releasedDir)); err != nil {
		t.Fatal(err)
	}
	database := restoreReleased(t)

	s := serve(t, dir, nil, "--database-url", database, "--data-dir", "empty")
	figures.checkServer(t, "database", s)
	s.run(t, "apply", "tailgate.yaml").expect(t, 0, "support-bot: unchanged", "search: unchanged", "shipped: unchanged")
	s.stop(syscall.SIGTERM)

	journal, _ := filepath.Glob(filepath.Join(dir, "journal", "*.log")) // the pattern is valid
	s = serve(t, dir, nil, "--database-url", database, "--data-dir", ".")
	servertest.Eventually(t, "the journal is stored", func() bool {
		return !slices.ContainsFunc(journal, func(name string) bool {
			_, err := os.Stat(name)
			return err == nil
		})
	})
	figures.checkServer(t, "journal", s)

	s.run(t, "rebuild", "support-bot").expect(t, 2, "retention")
	s.run(t, "rebuild", "search").expect(t, 0)
	figures.checkServer(t, "journal", s)

	for _, format := range []string{"jsonl", "csv"} {
		file := "export." + format + ".gz"
		figures.check(t, "compare "+file, []byte(tailgate(t, dir, "compare", file, "--format", "json").expect(t, 0).stdout))
		s.run(t, "import", format, file).expect(t, 0)
		figures.check(t, "import "+file, s.view(t, format+"/calls"))
	}
}

func restoreReleased(t *testing.T) (url string) {
	t.Helper()
	url = testenv.DatabaseURL(t)
	conn, err := pgx.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	if _, err := conn.Exec(t.Context(), string(readReleased(t, "database.sql.gz"))); err != nil {
		t.Fatal(err)
	}
	return url
}

func readReleased(t *testing.T, name string) []byte {
	t.Helper()
	packed, err := os.ReadFile(filepath.Join(releasedDir, name))
	if err != nil {
		t.Fatal(err)
	}
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	data, err := io.ReadAll(reader)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// view returns an answer of the API as JSON. Calls become an object, by id.
func (p *process) view(t *testing.T, path string) []byte {
	t.Helper()
	answer := (&servertest.Server{URL: p.url}).Do(t, http.MethodGet, "/api/v1/experiments/"+path, "")
	if answer.Status != http.StatusOK {
		t.Fatalf("%s: %d %s\n%s", path, answer.Status, answer.Body, p.log())
	}
	if !strings.HasSuffix(path, "/calls") {
		return []byte(answer.Body)
	}
	var members []string
	for line := range strings.Lines(answer.Body) {
		var call struct{ ID string }
		if err := json.Unmarshal([]byte(line), &call); err != nil {
			t.Fatal(err)
		}
		members = append(members, fmt.Sprintf("%q:%s", call.ID, line))
	}
	return fmt.Appendf(nil, `{"count":%d,"calls":{%s}}`, len(members), strings.Join(members, ","))
}

// releasedFigures holds the first release's answers, by question.
type releasedFigures map[string]json.RawMessage

func loadReleasedFigures(t *testing.T) releasedFigures {
	t.Helper()
	const name = "figures.json.gz"
	figures := releasedFigures{}
	if *releasedBinary == "" {
		if err := json.Unmarshal(readReleased(t, name), &figures); err != nil {
			t.Fatal(err)
		}
		return figures
	}
	built := binary
	binary = *releasedBinary
	t.Cleanup(func() {
		binary = built
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		err := errors.Join(json.NewEncoder(writer).Encode(figures), writer.Close())
		if err = errors.Join(err, os.WriteFile(filepath.Join(releasedDir, name), packed.Bytes(), 0o644)); err != nil {
			t.Error(err)
		}
	})
	return figures
}

func (f releasedFigures) checkServer(t *testing.T, stage string, s *process) {
	t.Helper()
	servertest.Eventually(t, "the calls that were running are lost", func() bool {
		reports := string(s.view(t, "support-bot/report")) + string(s.view(t, "search/report"))
		return !regexp.MustCompile(`"running":\s*[1-9]`).MatchString(reports)
	})
	for _, path := range releasedViews {
		f.check(t, stage+" "+path, s.view(t, path))
	}
}

func (f releasedFigures) check(t *testing.T, question string, answer []byte) {
	t.Helper()
	if *releasedBinary != "" && f[question] == nil {
		f[question] = answer
	}
	var want, got any // today's types would hide a field that has been dropped
	if err := errors.Join(json.Unmarshal(f[question], &want), json.Unmarshal(answer, &got)); err != nil {
		t.Fatalf("%s: %v", question, err)
	}
	if found := differences("", want, got); len(found) > 0 {
		t.Errorf("%s: %d figures differ, among them\n%s", question, len(found), strings.Join(found[:min(len(found), 8)], "\n"))
	}
}

// differences lists what got lacks of want. It may have more fields.
func differences(place string, want, got any) (found []string) {
	if unpinned.MatchString(place) {
		return nil
	}
	switch want := want.(type) {
	case map[string]any:
		if got, ok := got.(map[string]any); ok {
			for _, key := range slices.Sorted(maps.Keys(want)) {
				found = append(found, differences(place+"."+key, want[key], got[key])...)
			}
			return found
		}
	case []any:
		if got, ok := got.([]any); ok && len(got) == len(want) {
			for i := range want {
				found = append(found, differences(fmt.Sprintf("%s[%d]", place, i), want[i], got[i])...)
			}
			return found
		}
	case float64:
		// Sums are taken in another order, and some processors fuse multiplications with them.
		if got, ok := got.(float64); ok && math.Abs(got-want) <= 1e-6*max(math.Abs(want), 1e-3) {
			return nil
		}
	default:
		if want == got {
			return nil
		}
	}
	return []string{fmt.Sprintf("%s is %.100s, and was %.100s", place, fmt.Sprint(got), fmt.Sprint(want))}
}
