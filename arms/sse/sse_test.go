package sse

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"testing"
)

type dispatched struct{ name, data string }

// readInPieces feeds a stream to a splitter in reads of the given sizes, over and over.
func readInPieces(stream, sizes []byte) (events []dispatched) {
	var splitter Splitter
	start, fed := 0, 0
	for i := 0; fed < len(stream); i++ {
		end := len(stream)
		if len(sizes) > 0 {
			end = min(end, fed+1+int(sizes[i%len(sizes)]))
		}
		for fed < end {
			n, ended := splitter.Next(stream[fed:end])
			if fed += n; !ended {
				continue
			}
			if event := Parse(stream[start:fed]); event.Data != nil {
				events = append(events, dispatched{string(event.Name), string(event.Data)})
			}
			start = fed
		}
	}
	return events
}

var lineEnd = regexp.MustCompile("\r\n|\r|\n")

// readByTheStandard follows the standard's steps on a whole stream.
func readByTheStandard(stream string) (events []dispatched) {
	lines := lineEnd.Split(stream, -1)
	var name, data string
	for _, line := range lines[:len(lines)-1] {
		field, value, _ := strings.Cut(line, ":")
		switch value = strings.TrimPrefix(value, " "); {
		case line == "":
			if data != "" {
				events = append(events, dispatched{name, strings.TrimSuffix(data, "\n")})
			}
			name, data = "", ""
		case field == "event":
			name = value
		case field == "data":
			data += value + "\n"
		}
	}
	return events
}

var examples = map[string]struct {
	stream string
	want   []dispatched
}{
	"LF":                       {"data: a\n\ndata: b\n\n", []dispatched{{"", "a"}, {"", "b"}}},
	"CRLF":                     {"event: e\r\ndata: a\r\n\r\ndata: b\r\n\r\n", []dispatched{{"e", "a"}, {"", "b"}}},
	"lone CR":                  {"data: a\r\rdata: b\r\r", []dispatched{{"", "a"}, {"", "b"}}},
	"several data lines":       {"data: a\ndata\ndata: b\n\n", []dispatched{{"", "a\n\nb"}}},
	"at most one space is cut": {"data:a\n\ndata:  b\n\n", []dispatched{{"", "a"}, {"", " b"}}},
	"byte order mark":          {"\uFEFFdata: a\n\n", []dispatched{{"", "a"}}},
	"comments":                 {": hi\ndata: a\n: there\ndata: b\n\n", []dispatched{{"", "a\nb"}}},
	"a name with no data":      {"event: e\n\ndata: a\n\n", []dispatched{{"", "a"}}},
	"empty data":               {"data:\n\n", []dispatched{{"", ""}}},
	"no blank line at the end": {"data: a\n", nil},
	"a long line":              {"data: " + strings.Repeat("x", 1500) + "\r\n\r\n", []dispatched{{"", strings.Repeat("x", 1500)}}},
}

func TestEventsAreReadAsTheStandardSays(t *testing.T) {
	for name, example := range examples {
		for _, sizes := range [][]byte{nil, {0}, {1}, {7, 0, 3}} {
			if got := readInPieces([]byte(example.stream), sizes); !slices.Equal(got, example.want) {
				t.Errorf("%s, in reads of %v: got %q, want %q", name, sizes, got, example.want)
			}
		}
	}
}

func TestAKeepAliveIsNotHeldForABlankLine(t *testing.T) {
	if n, ended := new(Splitter).Next([]byte(": ping\ndata: a")); n != len(": ping\n") || !ended {
		t.Errorf("Next = %d, %t", n, ended)
	}
}

func TestLinesThatAreNoFieldAreKept(t *testing.T) {
	const bare = "{\n  \"error\": {}\n}\n"
	if got := Parse([]byte("id: 1\n" + bare)).Stray; string(got) != bare {
		t.Errorf("Stray = %q", got)
	}
}

func FuzzAnyCutOfAStreamReadsAsTheStandardSays(f *testing.F) {
	for _, example := range examples {
		f.Add([]byte(example.stream), []byte{0, 5})
	}
	f.Fuzz(func(t *testing.T, stream, sizes []byte) {
		before := string(stream)
		got := readInPieces(stream, sizes)
		if string(stream) != before {
			t.Fatal("reading changed the stream")
		}
		// Parse drops a byte order mark before any block, and the standard before the first.
		if want := readByTheStandard(before); !bytes.Contains(stream, []byte("\uFEFF")) && !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
