package web

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"
)

type asset struct {
	mediaType, text string
	digest          [sha256.Size]byte
}

var assets = map[string]asset{
	"app.css":  bundle("text/css; charset=utf-8", "base.css", "controls.css", "report.css", "chart.css", "turns.css"),
	"app.js":   bundle("text/javascript; charset=utf-8", "page.js", "idiomorph/idiomorph-0.8.0.min.js", "live.js"),
	"page.js":  bundle("text/javascript; charset=utf-8", "page.js"),
	"icon.svg": bundle("image/svg+xml", "icon.svg"),
}

func bundle(mediaType string, names ...string) asset {
	var joined []byte
	for _, name := range names {
		data, err := files.ReadFile("assets/" + name)
		if err != nil {
			panic(err)
		}
		joined = append(append(joined, data...), '\n')
	}
	// A checkout may have CRLF, which a browser drops before it hashes inline code.
	text := strings.ReplaceAll(string(joined), "\r\n", "\n")
	return asset{mediaType, text, sha256.Sum256([]byte(text))}
}

// assetPath changes with the content, so browsers can keep an asset for good.
func assetPath(name string) string {
	return fmt.Sprintf("/assets/%s?v=%.6x", name, assets[name].digest)
}

// source names the asset in a content security policy, for use inline.
func (a asset) source() string {
	return "'sha256-" + base64.StdEncoding.EncodeToString(a.digest[:]) + "'"
}

func serveAsset(c echo.Context) error {
	found, ok := assets[c.Param("file")]
	if !ok {
		return NotFound(c)
	}
	header := c.Response().Header()
	header.Set(echo.HeaderXContentTypeOptions, "nosniff")
	// During an upgrade, a page may ask this server for another version's asset.
	if c.Request().URL.RequestURI() == assetPath(c.Param("file")) {
		header.Set(echo.HeaderCacheControl, "public, max-age=31536000, immutable")
	}
	return c.Blob(http.StatusOK, found.mediaType, []byte(found.text))
}
