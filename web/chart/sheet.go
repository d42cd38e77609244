package chart

import (
	"image/color"
	"math"
	"strconv"

	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// Drawing is a laid-out chart. Positions are in percent, from the top left.
// Paths stretch with the page; marks and labels move but keep their size.
type Drawing struct {
	Paths  []Path
	Marks  []Item
	Labels []Item
}

// Path is a line or an area, as SVG path data.
type Path struct{ Class, Data string }

// Item is a label with its text, or a mark with its symbol's id.
type Item struct {
	Class, Text string
	X, Y        float64
}

const extent = 100

func round(n float64) float64 { return math.Round(n*100) / 100 }

// ink carries a CSS class through the library in place of a colour.
type ink string

func (ink) RGBA() (r, g, b, a uint32) { return color.Black.RGBA() }

// sheet is the library's canvas. Straight lines, areas, glyphs and text are all
// that a Chart asks of it.
type sheet struct {
	vg.Canvas
	drawing Drawing
	class   ink
}

func (s *sheet) SetColor(c color.Color)             { s.class, _ = c.(ink) }
func (s *sheet) SetLineWidth(vg.Length)             {}
func (s *sheet) SetLineDash([]vg.Length, vg.Length) {}
func (s *sheet) Fill(path vg.Path)                  { s.Stroke(path) }

func (s *sheet) Stroke(path vg.Path) {
	if s.class == "" {
		return
	}
	var data []byte
	for _, part := range path {
		switch part.Type {
		case vg.CloseComp:
			data = append(data, 'Z')
			continue
		case vg.MoveComp:
			data = append(data, 'M')
		default:
			data = append(data, 'L')
		}
		at := s.item("", part.Pos)
		data = strconv.AppendFloat(data, at.X, 'f', -1, 64)
		data = strconv.AppendFloat(append(data, ' '), at.Y, 'f', -1, 64)
	}
	paths := s.drawing.Paths
	if last := len(paths) - 1; last >= 0 && paths[last].Class == string(s.class) {
		paths[last].Data += string(data)
		return
	}
	s.drawing.Paths = append(s.drawing.Paths, Path{string(s.class), string(data)})
}

func (s *sheet) item(content string, at vg.Point) Item {
	return Item{Class: string(s.class), Text: content, X: round(float64(at.X)), Y: round(extent - float64(at.Y))}
}

// sheetUnder unwraps the canvases that the library crops from the sheet.
func sheetUnder(c vg.Canvas) *sheet {
	for {
		switch outer := c.(type) {
		case *draw.Canvas:
			c = outer.Canvas
		case draw.Canvas:
			c = outer.Canvas
		default:
			return c.(*sheet)
		}
	}
}

// glyph is the id of one of the page's symbols.
type glyph string

func (g glyph) DrawGlyph(c *draw.Canvas, _ draw.GlyphStyle, at vg.Point) {
	s := sheetUnder(c)
	s.drawing.Marks = append(s.drawing.Marks, s.item(string(g), at))
}

// letterer leaves text to the browser: it takes no room in the layout.
type letterer struct{}

func (letterer) Cache() *font.Cache                                     { return font.DefaultCache }
func (letterer) Extents(font.Font) font.Extents                         { return font.Extents{} }
func (letterer) Lines(label string) []string                            { return []string{label} }
func (letterer) Box(string, font.Font) (width, height, depth vg.Length) { return 0, 0, 0 }

func (letterer) Draw(c vg.Canvas, label string, style text.Style, at vg.Point) {
	s := sheetUnder(c)
	s.SetColor(style.Color)
	s.drawing.Labels = append(s.drawing.Labels, s.item(label, at))
}
