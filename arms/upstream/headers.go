package upstream

import (
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/tailgate-ab/tailgate/arms/dialect"
	"github.com/tailgate-ab/tailgate/internal/budget"
)

// Caller is what an app sent besides its path and body, which is not changed.
type Caller struct {
	Header http.Header
	Query  string
	// Memory lends the call its buffers. If it is nil, there is no limit.
	Memory *budget.Claim
}

// trust says how much of a caller's request a provider may see.
type trust int

const (
	everything   trust = iota // the experiment's own provider, with the caller's key
	allButKey                 // its own provider, with the server's key or none
	protocolOnly              // another provider: any unknown header might be a key
)

func (t trust) allowsHeader(name string) bool {
	switch name {
	case "Content-Type", "Accept", "User-Agent", "Anthropic-Version", "Anthropic-Beta", "Openai-Beta",
		"X-Goog-Api-Client", "X-Server-Timeout", "Traceparent", "Tracestate":
		return true
	case "Authorization", "X-Api-Key", "Api-Key", "X-Goog-Api-Key", "Cookie",
		"Openai-Organization", "Openai-Project", "X-Goog-User-Project",
		"X-Http-Method-Override", "X-Http-Method", "X-Method-Override":
		return t == everything
	case "Host", "Content-Length", "Expect", "Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-Ip":
		return false
	}
	return t != protocolOnly || strings.HasPrefix(name, "X-Stainless-")
}

func (t trust) filterQuery(query string) string {
	if t == everything {
		return query
	}
	return filterQuery(query, func(name string) bool {
		if t == protocolOnly {
			return name == "alt" || name == "api-version" || name == "beta"
		}
		// Google takes a key, and even another method, from the query.
		return name != "key" && name != "access_token" && name != "api-key" && !strings.HasPrefix(name, "$")
	})
}

// staysOnHop reports whether a header is about one connection, or is Tailgate's own.
func staysOnHop(name string, connection []string) bool {
	switch name {
	case "Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authenticate", "Proxy-Authorization",
		"Te", "Trailer", "Transfer-Encoding", "Upgrade":
		return true
	}
	return strings.HasPrefix(name, "Tailgate-") || httpguts.HeaderValuesContainsToken(connection, name)
}

var (
	identity  = []string{"identity"}
	jsonType  = []string{"application/json"}
	userAgent = []string{"tailgate"}
)

func (p *provider) header(from http.Header, t trust, route dialect.Route) http.Header {
	header, connection := make(http.Header, len(from)+2), from["Connection"]
	for name, values := range from {
		if t.allowsHeader(name) && !staysOnHop(name, connection) {
			header[name] = values
		}
	}
	if header["User-Agent"] == nil {
		header["User-Agent"] = userAgent
	}
	if p.key != "" {
		name, prefix := route.KeyHeader(from, p.base.url.Hostname())
		header[name] = []string{prefix + p.key}
	}
	return header
}

// tidyReplyHeader removes what a provider says about its own connection or site.
func tidyReplyHeader(header http.Header) {
	connection := header["Connection"]
	for name := range header {
		if staysOnHop(name, connection) || name == "Alt-Svc" || name == "Strict-Transport-Security" || strings.HasPrefix(name, "Access-Control-") {
			delete(header, name)
		}
	}
}
