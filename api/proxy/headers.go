package proxy

import (
	"fmt"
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
}

func readHeaders(header http.Header) (l callLabels, err error) {
	l.unit, l.arm, l.preview = header.Get(unitHeader), strings.Join(header[armHeader], ","), strings.Join(header[previewHeader], ",")
	if err := arms.CheckUnit(l.unit); err != nil {
		return l, fmt.Errorf("%s: %w", unitHeader, err)
	}
	l.turn = header.Get(turnHeader)
	if err := arms.CheckTurn(l.turn); err != nil {
		return l, fmt.Errorf("%s: %w", turnHeader, err)
	}
	if lines := header[tagsHeader]; lines != nil {
		if l.tags, err = arms.ParseTags(strings.Split(strings.Join(lines, ","), ","), "="); err != nil {
			return l, fmt.Errorf("%s: %w", tagsHeader, err)
		}
	}
	if text := header.Get(elapsedHeader); text != "" {
		ms, err := strconv.ParseFloat(text, 64)
		if err != nil || !(ms >= 0 && ms <= arms.MaxCallMs) {
			return l, fmt.Errorf("%s: %.40q is not a number of milliseconds between 0 and 30 days", elapsedHeader, text)
		}
		l.elapsed = arms.Some(ms)
	}
	if text := header.Get(retryHeader); text != "" {
		attempt, _ := strconv.ParseUint(text, 10, 8) // gives 0 for nonsense, and stops at 255
		l.attempt = int(attempt)
	}
	return l, nil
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
