package render

import (
	"bytes"
	"html"
	"regexp"
	"slices"
	"strings"

	"github.com/tailgate-ab/tailgate/internal/phrase"
)

type markdown struct{ bytes.Buffer }

// NewMarkdown returns a document in GitHub's Markdown.
func NewMarkdown() Document { return new(markdown) }

func (m *markdown) block(lines ...string) {
	if m.Len() > 0 && len(lines) > 0 {
		m.WriteByte('\n')
	}
	for _, line := range lines {
		m.WriteString(line + "\n")
	}
}

func (m *markdown) Title(title string)         { m.block("## " + escaped(title)) }
func (m *markdown) Heading(heading string)     { m.block("### " + escaped(heading)) }
func (m *markdown) Paragraph(paragraph string) { m.block(escapedBlock(paragraph)) }

func (m *markdown) Warning(title string, paragraphs ...string) {
	lines := []string{"> [!WARNING]", "> **" + escaped(phrase.Capital(title)) + "**"}
	for _, paragraph := range paragraphs {
		if paragraph != "" {
			lines = append(lines, ">", "> "+escapedBlock(paragraph))
		}
	}
	m.block(lines...)
}

func (m *markdown) Fold(label string, add func()) {
	m.block("<details><summary>" + html.EscapeString(label) + "</summary>")
	add()
	m.block("</details>")
}

func (m *markdown) List(items ...string) {
	lines := make([]string, len(items))
	for i, item := range items {
		lines[i] = "- " + escapedBlock(item)
	}
	m.block(lines...)
}

func (m *markdown) Table(table Table) {
	rule := "|"
	for column := range table.Header {
		if table.rightAligned(column) {
			rule += " --: |"
		} else {
			rule += " :-- |"
		}
	}
	var lines []string
	for _, cells := range table.lines() {
		for i, cell := range cells {
			cells[i] = escaped(cell)
		}
		lines = append(lines, "| "+strings.Join(cells, " | ")+" |")
	}
	m.block(slices.Insert(lines, 1, rule)...)
}

var (
	markup = regexp.MustCompile("[\\\\`*_\\[\\]<|~&$#]")
	// A backslash does not stop GitHub from linking addresses, people, issues and
	// emoji, but a word joiner, which has no width, does.
	linked      = regexp.MustCompile(`(?i)(@|#|www|\bgh-|:)([\w./+-])`)
	blockOpener = regexp.MustCompile(`^(\d*)([-+>]|[.)] |[.)]$)`)
)

// escaped makes users' text show as it is, within a line.
func escaped(text string) string {
	text = linked.ReplaceAllStringFunc(strings.TrimSpace(phrase.Plain(text)), func(match string) string {
		last := len(match) - 1
		if match[0] == ':' && '0' <= match[last] && match[last] <= '9' { // a time of day
			return match
		}
		return match[:last] + "\u2060" + match[last:]
	})
	return markup.ReplaceAllString(text, `\$0`)
}

// escapedBlock is escaped for text that starts a line.
func escapedBlock(text string) string { return blockOpener.ReplaceAllString(escaped(text), `$1\$2`) }
