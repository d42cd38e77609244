// Package access decides who may use a server: which token gives which role,
// and which requests a web page on another site must not be able to make.
package access

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"
)

// Role is what a token may do.
type Role string

// The roles. Admin may do what the other two may.
const (
	Admin Role = "admin"
	Read  Role = "read" // the UI, reports and exports
	Call  Role = "call" // the proxy and ingest
)

var roles = []Role{Admin, Read, Call}

// Variable names the environment variable that holds the role's token.
func (r Role) Variable() string { return "TAILGATE_" + strings.ToUpper(string(r)) + "_TOKEN" }

// TokenHeader carries a token on any route.
const TokenHeader = "Tailgate-Token"

// proxyPrefix marks the routes on which Authorization belongs to the provider.
const proxyPrefix = "/x/"

// Guard holds a server's tokens.
type Guard struct {
	// Digests have one length, so comparing them tells nothing of a token's.
	digests  map[Role][sha256.Size]byte
	origins  *http.CrossOriginProtection
	sessions Sessions
}

// New reads the tokens from the environment.
func New(getenv func(string) string) (*Guard, error) {
	g := &Guard{digests: map[Role][sha256.Size]byte{}, origins: http.NewCrossOriginProtection()}
	for _, role := range roles {
		token := strings.TrimSpace(getenv(role.Variable()))
		if token == "" {
			continue
		}
		if role != Admin && g.Open() {
			return nil, fmt.Errorf("%s is set without %s: set both, or neither", role.Variable(), Admin.Variable())
		}
		if other := g.roleOf(token); other != "" {
			return nil, fmt.Errorf("%s and %s are the same: give each role its own token", other.Variable(), role.Variable())
		}
		g.digests[role] = sha256.Sum256([]byte(token))
	}
	return g, nil
}

// Open reports whether no token is set, so that anyone on this machine is admin.
func (g *Guard) Open() bool { return len(g.digests) == 0 }

// Has reports whether the role has a token of its own.
func (g *Guard) Has(role Role) bool {
	_, ok := g.digests[role]
	return ok
}

// Allows reports whether the request holds the role.
func (g *Guard) Allows(c echo.Context, role Role) bool { return g.Check(c, role) == nil }

// Check returns a 401 or 403 error unless the request holds the role.
func (g *Guard) Check(c echo.Context, role Role) *echo.HTTPError {
	if g.Open() {
		return nil
	}
	switch held := g.held(c.Request()); held {
	case role, Admin:
		return nil
	case "":
		return echo.NewHTTPError(http.StatusUnauthorized,
			fmt.Sprintf("the token is missing or wrong: send Tailgate's %s token in the %s header", role, TokenHeader))
	default:
		return echo.NewHTTPError(http.StatusForbidden, fmt.Sprintf("this needs the %s token, not the %s token", role, held))
	}
}

// Require refuses requests that do not hold the role.
func (g *Guard) Require(role Role) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			if refusal := g.Check(c, role); refusal != nil {
				return refusal
			}
			return next(c)
		}
	}
}

// IsProxied reports whether the request is meant for a provider.
func IsProxied(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, proxyPrefix) }

func (g *Guard) held(r *http.Request) Role {
	if token := r.Header.Get(TokenHeader); token != "" || IsProxied(r) {
		return g.roleOf(token)
	}
	if scheme, token, _ := strings.Cut(r.Header.Get(echo.HeaderAuthorization), " "); strings.EqualFold(scheme, "Bearer") {
		return g.roleOf(token)
	}
	return g.sessionOf(r).role
}

func (g *Guard) roleOf(token string) Role {
	given := sha256.Sum256([]byte(strings.TrimSpace(token)))
	for role, digest := range g.digests {
		if subtle.ConstantTimeCompare(given[:], digest[:]) == 1 {
			return role
		}
	}
	return ""
}
