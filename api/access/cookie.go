package access

import (
	"crypto/hmac"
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

// SignIn sets the cookie if the token may read, and reports whether it did.
// The cookie is signed with the token and does not hold it: every server with
// the same tokens accepts it, and changing a token signs its holders out.
func (g *Guard) SignIn(c echo.Context, token string) bool {
	role := g.roleOf(token)
	if role != Admin && role != Read {
		return false
	}
	expiry := strconv.FormatInt(time.Now().Add(signInLasts).Unix(), 10)
	setCookie(c, expiry+"."+g.signature(role, expiry), int(signInLasts.Seconds()))
	return true
}

// SignOut removes the cookie.
func (g *Guard) SignOut(c echo.Context) { setCookie(c, "", -1) }

func setCookie(c echo.Context, value string, maxAge int) {
	c.SetCookie(&http.Cookie{
		Name: CookieName, Value: value, Path: "/", MaxAge: maxAge,
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: c.Scheme() == "https",
	})
}

func (g *Guard) signedIn(r *http.Request) Role {
	cookie, err := r.Cookie(CookieName)
	if err != nil {
		return ""
	}
	expiry, signature, _ := strings.Cut(cookie.Value, ".")
	if until, err := strconv.ParseInt(expiry, 10, 64); err != nil || time.Now().Unix() > until {
		return ""
	}
	for role := range g.digests {
		if hmac.Equal([]byte(signature), []byte(g.signature(role, expiry))) {
			return role
		}
	}
	return ""
}

func (g *Guard) signature(role Role, expiry string) string {
	key := g.digests[role]
	mac := hmac.New(sha256.New, key[:])
	mac.Write([]byte(expiry))
	return hex.EncodeToString(mac.Sum(nil))
}
