package render

import (
	"strings"
	"testing"

	"github.com/tailgate-ab/tailgate/internal/report"
)

func contents(t *testing.T, doc Document) string {
	t.Helper()
	var out strings.Builder
	if _, err := doc.WriteTo(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestColumnsLineUpByTheirWidthOnScreen(t *testing.T) {
	doc := NewText()
	table := NewTable("lr", "arm", "calls")
	table.Add("日本語", "7")
	table.Add("e\u0301", "1,200")
	doc.Table(table)
	if got, want := contents(t, doc), "arm     calls\n日本語      7\ne\u0301       1,200\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestUsersTextStaysTextInMarkdown(t *testing.T) {
	// In the expected text, ^ stands for the word joiner.
	for text, want := range map[string]string{
		"a|b\n# c":                      `a\|b \# c`,
		"**bold** _x_ ~y~ `z` $m$ \\":   `\*\*bold\*\* \_x\_ \~y\~ ` + "\\`z\\`" + ` \$m\$ \\`,
		"<img src=x> &amp;":             `\<img src=x> \&amp;`,
		"![a](https://example.com)":     `!\[a\](https:^//example.com)`,
		"@team #12 GH-3 :tada: at 9:30": `@^team \#^12 GH-^3 :^tada: at 9:30`,
		"www.example.com":               `www^.example.com`,
		"- item":                        `\- item`,
		"12. item":                      `12\. item`,
		"    > quote":                   `\> quote`,
		"1.5 s is +12% (-3 to 20)":      `1.5 s is +12% (-3 to 20)`,
	} {
		doc := NewMarkdown()
		doc.Paragraph(text)
		if got := strings.ReplaceAll(contents(t, doc), "\u2060", "^"); got != want+"\n" {
			t.Errorf("%q is written %q, want %q", text, got, want)
		}
	}
}

func TestALimitIsShownAsTheChangeOnlyWhenItTellsTheDirection(t *testing.T) {
	below, above := 0.68, 1.38
	for want, gap := range map[string]report.Gap{"> +38%": {Low: &above}, "< -32%": {High: &below}, "-": {Low: &below, High: &above}} {
		if got := change(gap); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
