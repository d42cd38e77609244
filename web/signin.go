package web

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/tailgate-ab/tailgate/api/access"
)

const signInPath = "/sign-in"

type signInPage struct {
	frame
	Next    string
	Refused bool
	// Unsent is a form that waits for the sign-in, and Why says what it lacked.
	Unsent url.Values
	Why    string
}

// require sends a visitor without a token to sign in, and back afterwards. A
// form is carried through the sign-in, so that nothing typed is lost.
func (s *site) require(role access.Role) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			refusal := s.Guard.Check(c, role)
			switch {
			case refusal == nil:
				return next(c)
			case c.Request().Method == http.MethodGet && refusal.Code == http.StatusForbidden:
				return refusal
			case c.Request().Method == http.MethodGet:
				return goTo(c, signInPath+"?next="+url.QueryEscape(c.Request().URL.RequestURI()))
			}
			page := signInPage{frame: s.frame(c, "Sign in"), Next: c.Request().URL.EscapedPath(), Why: "you are not signed in"}
			if refusal.Code == http.StatusForbidden {
				page.Why = "this needs the admin token"
			}
			values, err := posted(c, keptForm)
			if err != nil {
				return echo.NewHTTPError(refusal.Code, page.Why+": sign in from another tab, then reload this one")
			}
			page.Unsent = unsent(values)
			return show(c, refusal.Code, "signin.html", page)
		}
	}
}

// unsent marks a form as waiting, and takes the sign-in's own fields out of it.
func unsent(values url.Values) url.Values {
	values.Del("token")
	values.Del("next")
	values.Set("unsent", "yes")
	return values
}

func (s *site) showSignIn(c echo.Context) error {
	if s.Guard.Open() {
		return goTo(c, "/")
	}
	return show(c, http.StatusOK, "signin.html", signInPage{frame: s.frame(c, "Sign in"), Next: c.QueryParam("next")})
}

func (s *site) signIn(c echo.Context) error {
	values, err := posted(c, keptForm+shortForm)
	if err != nil {
		return err
	}
	next := ownPage(values.Get("next"))
	switch signedIn := s.Guard.SignIn(c, values.Get("token")); {
	case signedIn && values.Has("unsent"): // the browser sends the same fields there
		return c.Redirect(http.StatusTemporaryRedirect, next)
	case signedIn:
		return goTo(c, next)
	}
	page := signInPage{frame: s.frame(c, "Sign in"), Next: next, Refused: true}
	if values.Has("unsent") {
		page.Unsent, page.Why = unsent(values), "you are not signed in"
	}
	return show(c, http.StatusUnauthorized, "signin.html", page)
}

func (s *site) signOut(c echo.Context) error {
	s.Guard.SignOut(c)
	return goTo(c, signInPath)
}

// ownPage returns the address if it is one of these pages, and else the list.
func ownPage(address string) string {
	if _, err := url.ParseRequestURI(address); err == nil &&
		(address == "/new" || strings.HasPrefix(address, "/?") || strings.HasPrefix(address, reportPath(""))) {
		return address
	}
	return "/"
}
