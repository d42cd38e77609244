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
}

// require sends a visitor without a token to sign in, and back afterwards.
func (s *site) require(role access.Role) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			switch refusal := s.Guard.Check(c, role); {
			case refusal == nil:
				return next(c)
			case refusal.Code == http.StatusForbidden:
				return refusal
			case c.Request().Method == http.MethodGet:
				return goTo(c, signInPath+"?next="+url.QueryEscape(c.Request().URL.RequestURI()))
			default:
				return echo.NewHTTPError(refusal.Code, "you are not signed in, so nothing was changed")
			}
		}
	}
}

func (s *site) showSignIn(c echo.Context) error {
	if s.Guard.Open() {
		return goTo(c, "/")
	}
	return show(c, http.StatusOK, "signin.html", signInPage{frame: s.frame(c, "Sign in"), Next: c.QueryParam("next")})
}

func (s *site) signIn(c echo.Context) error {
	values, err := posted(c, shortForm)
	if err != nil {
		return err
	}
	if !s.Guard.SignIn(c, values.Get("token")) {
		return show(c, http.StatusUnauthorized, "signin.html", signInPage{s.frame(c, "Sign in"), values.Get("next"), true})
	}
	return goTo(c, ownPage(values.Get("next")))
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
