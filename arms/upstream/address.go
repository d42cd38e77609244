package upstream

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// base is a provider's URL, ready to have paths appended.
type base struct {
	url     *url.URL
	path    string // escaped, with no slash at the end
	version string // the version at the end of path, like "/v1", if it has one
}

var versionSuffix = regexp.MustCompile(`(/v\d\w*)(/openai)?$`)

func parseBase(address string) (base, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return base{}, err
	}
	path := strings.TrimRight(parsed.EscapedPath(), "/")
	b := base{url: parsed, path: path}
	if match := versionSuffix.FindStringSubmatch(path); match != nil {
		b.version = match[1]
	}
	return b, nil
}

// CheckPath refuses an escaped path that some server could resolve to a place
// outside the provider's URL. Servers differ in how often they decode a path and
// in what separates its segments, so it refuses the ingredients.
func CheckPath(path string) error {
	decoded, err := url.PathUnescape(path)
	if err != nil || path != "" && path[0] != '/' || strings.Contains(decoded, "..") ||
		strings.ContainsAny(decoded, `%\`) || strings.ContainsFunc(decoded, unicode.IsControl) {
		return refuse(http.StatusBadRequest, `the path must stay under the provider's URL: it cannot hold "..", "%%", "\" or control characters`)
	}
	return nil
}

// join appends a path and a query. A version on both sides counts once, and the
// /v1 that an app puts in its base URL by habit gives way to the provider's own.
func (b base) join(path, query string) (url.URL, error) {
	if err := CheckPath(path); err != nil {
		return url.URL{}, err
	}
	for _, version := range [...]string{b.version, "/v1"} {
		if rest, ok := strings.CutPrefix(path, version); ok && b.version != "" && strings.HasPrefix(rest, "/") {
			path = rest
			break
		}
	}
	joined := url.URL{Scheme: b.url.Scheme, Host: b.url.Host, RawPath: b.path + path, RawQuery: query}
	joined.Path, _ = url.PathUnescape(joined.RawPath) // both halves are known to be valid
	if b.url.RawQuery != "" {
		own := b.url.Query()
		rest := filterQuery(query, func(name string) bool { return !own.Has(name) })
		joined.RawQuery = strings.TrimSuffix(b.url.RawQuery+"&"+rest, "&")
	}
	return joined, nil
}

// filterQuery keeps the parameters that pass, in their order and as they were written.
func filterQuery(query string, keep func(name string) bool) string {
	if query == "" {
		return ""
	}
	return strings.Join(slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool {
		escaped, _, _ := strings.Cut(pair, "=")
		name, err := url.QueryUnescape(escaped)
		return err != nil || !keep(name)
	}), "&")
}
