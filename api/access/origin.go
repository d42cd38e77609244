package access

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"
)

// CheckListen refuses an address that other machines can reach while no token is set.
func (g *Guard) CheckListen(address string) error {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return fmt.Errorf("%q is not an address to listen on: write it like 127.0.0.1:8080", address)
	}
	if g.Open() && !isLoopback(host) {
		return fmt.Errorf("other machines could reach %s: set %s, or listen on 127.0.0.1", address, Admin.Variable())
	}
	return nil
}

// RefuseOtherSites keeps pages on other sites from using the server through a
// visitor's browser: by a cross-origin request or, where no token stands in the
// way, by pointing a name of theirs at 127.0.0.1.
func (g *Guard) RefuseOtherSites(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		r := c.Request()
		if g.Open() && !isLoopback((&url.URL{Host: r.Host}).Hostname()) {
			return echo.NewHTTPError(http.StatusForbidden,
				fmt.Sprintf("this server answers only to localhost: set %s to serve other host names", Admin.Variable()))
		}
		// Even a GET through the proxy can spend a key that the server holds.
		if g.origins.Check(r) != nil || IsProxied(r) && strings.HasSuffix(r.Header.Get("Sec-Fetch-Site"), "-site") {
			return echo.NewHTTPError(http.StatusForbidden, "cross-origin requests are refused")
		}
		return next(c)
	}
}

func isLoopback(host string) bool {
	if strings.EqualFold(host, "localhost") {
		return true
	}
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback()
}
