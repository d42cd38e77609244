package proxy

import (
	"errors"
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
	tagsHeader    = "Tailgate-Tags"
	armHeader     = "Tailgate-Arm"
	previewHeader = "Tailgate-Preview"
	skipHeader    = "Tailgate-Skip"
	elapsedHeader = "Tailgate-Elapsed-Ms"
	callHeader    = "Tailgate-Call"
	// retryHeader is how the OpenAI, Anthropic and Groq SDKs number their attempts.
	retryHeader = "X-Stainless-Retry-Count"
)

// asked is what a request's headers say about its call.
type asked struct {
	id, unit     string
	arm, preview string
	tags         map[string]string
	attempt      int
	elapsed      arms.Maybe[float64]
}

func readHeaders(header http.Header) (a asked, err error) {
	a.unit, a.arm, a.preview = first(header, unitHeader), first(header, armHeader), first(header, previewHeader)
	if err := arms.CheckUnit(a.unit); err != nil {
		return a, fmt.Errorf("%s: %w", unitHeader, err)
	}
	if a.tags, err = parseTags(header[tagsHeader]); err != nil {
		return a, fmt.Errorf("%s: %w", tagsHeader, err)
	}
	if text := first(header, elapsedHeader); text != "" {
		ms, err := strconv.ParseFloat(text, 64)
		if err != nil || !(ms >= 0 && ms <= arms.MaxCallMs) {
			return a, fmt.Errorf("%s: %.40q is not a number of milliseconds between 0 and 30 days", elapsedHeader, text)
		}
		a.elapsed = arms.Some(ms)
	}
	if text := first(header, retryHeader); text != "" {
		attempt, _ := strconv.ParseUint(text, 10, 8) // gives 0 for nonsense, and stops at 255
		a.attempt = int(attempt)
	}
	return a, nil
}

func (a *asked) choose(e *arms.Experiment) (*arms.Arm, error) {
	arm, err := e.Choose((&arms.Call{ID: a.id, Unit: a.unit}).Randomised(), a.arm, a.preview)
	if fault, ok := errors.AsType[*arms.FieldError](err); ok {
		header := armHeader
		if a.preview != "" {
			header = previewHeader
		}
		return nil, fmt.Errorf("%s: %s", header, fault.Problem)
	}
	return arm, err
}

func parseTags(lines []string) (map[string]string, error) {
	if len(lines) == 0 {
		return nil, nil
	}
	tags := map[string]string{}
	for pair := range strings.SplitSeq(strings.Join(lines, ","), ",") {
		name, value, found := strings.Cut(pair, "=")
		if name = strings.TrimSpace(name); found {
			tags[name] = strings.TrimSpace(value)
		} else if name != "" {
			return nil, fmt.Errorf("%.40q has no value: write tags like region=eu,plan=pro", name)
		}
	}
	return tags, arms.CheckTags(tags)
}

// first is Header.Get for a name that is already canonical.
func first(header http.Header, name string) string {
	if values := header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

func isSet(header http.Header, name string) bool {
	value := first(header, name)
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
