package access

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"
)

// CookieName is the cookie that a sign-in sets.
const CookieName = "tailgate_session"

const signInLasts = 14 * 24 * time.Hour

// Sessions knows, for all servers, which sign-ins have been ended.
type Sessions interface {
	EndSession(ctx context.Context, id string, expires time.Time)
	SessionEnded(id string) bool // it must not block
}

// KeepSessionsIn must be called before the first request.
func (g *Guard) KeepSessionsIn(sessions Sessions) { g.sessions = sessions }

// SignIn sets the cookie if the token may read, and reports whether it did.
// The cookie is signed with the token and does not hold it: every server with
// the same tokens accepts it, and changing a token signs its holders out.
func (g *Guard) SignIn(c echo.Context, token string) bool {
	role := g.roleOf(token)
	if role != Admin && role != Read {
		return false
	}
	id := strconv.FormatInt(time.Now().Add(signInLasts).Unix(), 10) + "-" + rand.Text()
	setCookie(c, id+"."+g.signature(role, id), int(signInLasts.Seconds()))
	return true
}

// SignOut ends the session, so that no copy of its cookie works either.
func (g *Guard) SignOut(c echo.Context) {
	if s := g.sessionOf(c.Request()); s.role != "" {
		g.sessions.EndSession(c.Request().Context(), s.id, s.expires)
	}
	setCookie(c, "", -1)
}

func setCookie(c echo.Context, value string, maxAge int) {
	c.SetCookie(&http.Cookie{
		Name: CookieName, Value: value, Path: "/", MaxAge: maxAge,
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: c.Scheme() == "https",
	})
}

// session is a sign-in. Its id starts with its expiry.
type session struct {
	id      string
	expires time.Time
	role    Role // empty if there is none
}

func (g *Guard) sessionOf(r *http.Request) session {
	cookie, err := r.Cookie(CookieName)
	if err != nil {
		return session{}
	}
	id, signature, _ := strings.Cut(cookie.Value, ".")
	expiry, _, _ := strings.Cut(id, "-")
	until, err := strconv.ParseInt(expiry, 10, 64)
	if err != nil || time.Now().Unix() > until {
		return session{}
	}
	for role := range g.digests {
		if hmac.Equal([]byte(signature), []byte(g.signature(role, id))) && !g.sessions.SessionEnded(id) {
			return session{id, time.Unix(until, 0), role}
		}
	}
	return session{}
}

func (g *Guard) signature(role Role, id string) string {
	key := g.digests[role]
	mac := hmac.New(sha256.New, key[:])
	mac.Write([]byte(id))
	return hex.EncodeToString(mac.Sum(nil))
}
