package proxy

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tailgate-ab/tailgate/api/access"
	"github.com/tailgate-ab/tailgate/arms"
)

const (
	unitHeader    = "Tailgate-Unit"
	turnHeader    = "Tailgate-Turn"
	tagsHeader    = "Tailgate-Tags"
	armHeader     = "Tailgate-Arm"
	previewHeader = "Tailgate-Preview"
	skipHeader    = "Tailgate-Skip"
	elapsedHeader = "Tailgate-Elapsed-Ms"
	callHeader    = "Tailgate-Call"
	// retryHeader is how the OpenAI, Anthropic and Groq SDKs number their attempts.
	retryHeader = "X-Stainless-Retry-Count"
)

// callLabels is what a request's headers say about its call.
type callLabels struct {
	id, unit, turn string
	arm, preview   string
	tags           map[string]string
	attempt        int
	elapsed        arms.Maybe[float64]
	unread         arms.Flags
}

// readHeaders keeps what it can. A label is there to measure the call, and must never fail it.
func readHeaders(header http.Header) (l callLabels) {
	l.arm, l.preview = strings.Join(header[armHeader], ","), strings.Join(header[previewHeader], ",")
	l.unit, l.turn = l.readName(header.Get(unitHeader)), l.readName(header.Get(turnHeader))
	if lines := header[tagsHeader]; lines != nil {
		l.readTags(strings.Join(lines, ","))
	}
	if text := header.Get(elapsedHeader); text != "" {
		if ms, err := strconv.ParseFloat(text, 64); err == nil && ms >= 0 && ms <= arms.MaxCallMs {
			l.elapsed = arms.Some(ms)
		} else {
			l.unread |= arms.UnreadElapsed
		}
	}
	if text := header.Get(retryHeader); text != "" {
		attempt, _ := strconv.ParseUint(text, 10, 8) // gives 0 for nonsense, and stops at 255
		l.attempt = int(attempt)
	}
	return l
}

// readName keeps the digest of a name that cannot be stored, which still holds its calls in one arm.
func (l *callLabels) readName(name string) string {
	kept := arms.Storable(name)
	if kept != name {
		l.unread |= arms.UnreadUnit
	}
	return kept
}

// readTags drops both values of a tag that has two, since either might be the wrong one.
func (l *callLabels) readTags(list string) {
	var twice []string
	l.tags = map[string]string{}
	for pair := range strings.SplitSeq(list, ",") {
		name, value, paired := strings.Cut(pair, "=")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		switch earlier, seen := l.tags[name]; {
		case !paired && name == "", paired && seen && earlier == value:
		case !paired || arms.CheckTag(name, value) != nil || !seen && len(l.tags) == arms.MaxTags:
			l.unread |= arms.UnreadTags
		case seen:
			twice, l.unread = append(twice, name), l.unread|arms.UnreadTags
		default:
			l.tags[name] = value
		}
	}
	for _, name := range twice {
		delete(l.tags, name)
	}
}

func isSet(header http.Header, name string) bool {
	value := header.Get(name)
	return header[name] != nil && value != "0" && !strings.EqualFold(value, "false")
}

// removeSignIn keeps Tailgate's own cookie from the provider.
func removeSignIn(header http.Header) {
	if header["Cookie"] == nil {
		return
	}
	cookies := slices.DeleteFunc(strings.Split(strings.Join(header["Cookie"], "; "), ";"), isSignIn)
	if header.Del("Cookie"); len(cookies) > 0 {
		header.Set("Cookie", strings.TrimSpace(strings.Join(cookies, ";")))
	}
}

func isSignIn(cookie string) bool {
	name, _, _ := strings.Cut(cookie, "=")
	return strings.TrimSpace(name) == access.CookieName
}
