package web_test

import (
	"bytes"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"maps"
	"net/http/httptest"
	"os"
	"slices"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/tailgate-ab/tailgate/internal/demo"
	"github.com/tailgate-ab/tailgate/internal/servertest"
)

// This makes docs/images/trap.png: the tops of two of the demo's reports, one above the other.
func TestTheDemosPagesShowBothTraps(t *testing.T) {
	if *screenshots == "" {
		t.Skip("it runs the whole demo, and so only with -screenshots")
	}
	provider := httptest.NewServer(demo.Provider())
	defer provider.Close()
	file, err := demo.Config(provider.URL)
	experiments, _ := os.ReadFile("../internal/demo/experiments.yaml")
	if err != nil {
		t.Fatal(err)
	}
	server := servertest.Start(t, servertest.Options{Config: "providers: {simulated: {url: " + provider.URL + "/v1, auth: none}}\n" + string(experiments)})
	if err := demo.Send(t.Context(), file, server.URL, "", func() {}); err != nil {
		t.Fatal(err)
	}

	const width, masthead, margin = 1100, 60, 16
	b := openBrowser(t, server.URL)
	b.look(width, "light")
	var parts []image.Image
	var height int
	for _, page := range []struct{ name, last, text string }{{"code-review", "#mismatch", "timeouts"}, {"order-agent", "#verdict", "Reject quick-model"}} {
		b.open("/experiments/" + page.name)
		b.await(page.last, page.text)
		bottom := evaluate[int](b, `Math.round(document.querySelector("`+page.last+`").getBoundingClientRect().bottom)`)
		screen, err := png.Decode(bytes.NewReader(run(b, chromedp.CaptureScreenshot())))
		if err != nil {
			t.Fatal(err)
		}
		part := screen.(*image.RGBA).SubImage(image.Rect(0, masthead, width, bottom+margin))
		parts, height = append(parts, part), height+part.Bounds().Dy()
	}
	picture, top := image.NewPaletted(image.Rect(0, 0, width, height), commonestColours(parts)), 0
	for _, part := range parts {
		draw.Draw(picture, image.Rect(0, top, width, height), part, part.Bounds().Min, draw.Src)
		top += part.Bounds().Dy()
	}
	var data bytes.Buffer
	if err := (&png.Encoder{CompressionLevel: png.BestCompression}).Encode(&data, picture); err != nil {
		t.Fatal(err)
	}
	b.save("trap", data.Bytes())
}

// commonestColours is a palette, which keeps the file small.
func commonestColours(pictures []image.Image) color.Palette {
	counts := map[color.Color]int{}
	for _, picture := range pictures {
		for box, i := picture.Bounds(), 0; i < box.Dx()*box.Dy(); i++ {
			counts[picture.At(box.Min.X+i%box.Dx(), box.Min.Y+i/box.Dx())]++
		}
	}
	colours := slices.SortedFunc(maps.Keys(counts), func(a, b color.Color) int { return counts[b] - counts[a] })
	return colours[:min(len(colours), 256)]
}
