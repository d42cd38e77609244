package upstream

import (
	"encoding/csv"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tailgate-ab/tailgate/internal/testenv"
)

var recordedPaths = map[string]string{
	"openai-chat": chatPath, "openai-completions": "/v1/completions", "openai-responses": "/v1/responses",
	"anthropic": "/v1/messages", "gemini": "/v1beta/models/m:streamGenerateContent",
}

// corrections hold where the manifest takes white space or a tool that the
// provider runs for the answer, or leaves out an advisor's tokens.
var corrections = map[string]map[string]string{
	"openai-chat/gpustack-qwen3.sse":        {"first_answer": "163"},
	"anthropic/server-tool-cache.sse":       {"first_answer": "40"},
	"anthropic/signature-only-thinking.sse": {"input": "4954", "output": "163"},
}

func readShared(t *testing.T, name string) string {
	data, err := os.ReadFile(testenv.SharedPath(t, "streams/"+name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

var (
	wholeEvent = regexp.MustCompile(`(?s).*?\r?\n\r?\n|.+`)
	dataLine   = regexp.MustCompile(`(?m)^data:`)
)

// cut makes reads of at most so many bytes, or of whole events if that is 0. The
// n-th event with data comes at n ms, so that a time is also an index.
func cut(stream string, most int, random *rand.Rand) (cues []cue) {
	index := 0
	for _, event := range wholeEvent.FindAllString(stream, -1) {
		if dataLine.MatchString(event) {
			index++
		}
		// A read may also hold the start of the next event.
		if last := len(cues) - 1; most > 0 && last >= 0 {
			n := random.IntN(len(strings.TrimSpace(event)) + 1)
			cues[last].text, event = cues[last].text+event[:n], event[n:]
		}
		for event != "" {
			n := len(event)
			if most > 0 {
				n = min(n, 1+random.IntN(most))
			}
			cues, event = append(cues, at(index, event[:n])), event[n:]
		}
	}
	return cues
}

func TestRecordedStreamsGiveTheirReadingsHoweverTheyAreCut(t *testing.T) {
	reader := csv.NewReader(strings.NewReader(readShared(t, "manifest.tsv")))
	reader.Comma, reader.LazyQuotes = '\t', true
	rows, err := reader.ReadAll()
	if err != nil || len(rows) != 41 {
		t.Fatalf("%d rows in the manifest: %v", len(rows), err)
	}
	for _, row := range rows[1:] {
		field := map[string]string{}
		for i, name := range rows[0] {
			field[name] = row[i]
		}
		maps.Copy(field, corrections[field["file"]])
		want := os.Expand("$first_token $first_answer $input $output $cached $reasoning $finish $outcome", func(name string) string { return field[name] })
		t.Run(field["file"], func(t *testing.T) {
			stream, random := readShared(t, field["file"]), rand.New(rand.NewPCG(1, 2))
			for _, most := range []int{0, 1, 3, 20, 100, 100, 1000, 1000, 5000} {
				synctest.Test(t, func(t *testing.T) {
					b, _ := played(t, cut(stream, most, random)...)
					o := b.call(recordedPaths[path.Dir(field["file"])], usageBody)
					if o.FinishReason == "" {
						o.FinishReason = "-"
					}
					got := fmt.Sprint(show(o.TTFT, o.FirstAnswer), " ", show(o.InputTokens, o.OutputTokens, o.CachedTokens, o.ReasoningTokens), " ", o.FinishReason, " ", o.Ending)
					if got != want || o.body.String() != stream || o.Cut {
						t.Fatalf("reads of up to %d bytes: same bytes %t, cut %t\n got %s\nwant %s", most, o.body.String() == stream, o.Cut, got, want)
					}
				})
			}
		})
	}
}

func FuzzAnyStreamReachesTheCallerUnchanged(f *testing.F) {
	f.Add(role+comment+word+finish+usage37+done, uint8(7))
	f.Add("data: {\r\rdata: \r\n\r\n{\"error\":1}", uint8(0))
	f.Fuzz(func(t *testing.T, stream string, size uint8) {
		var cues []cue
		for rest := stream; rest != ""; {
			n := min(len(rest), 1+int(size))
			cues, rest = append(cues, at(0, rest[:n])), rest[n:]
		}
		b, _ := played(t, cues...)
		if o := b.call(chatPath, usageBody); o.body.String() != stream {
			t.Fatalf("the caller got %q", &o.body)
		}
	})
}
