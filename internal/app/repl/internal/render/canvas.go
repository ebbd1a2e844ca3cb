package render

import (
	"math"
	"strings"
)

// symbols mark each series where Braille cannot.
const symbols = "*o+x#@"

// canvas is a grid of characters, each of which has one dot or, in Braille, two by four.
type canvas struct {
	braille      bool
	across, down int // dots in a character
	cells        [][]canvasCell
}

type canvasCell struct {
	dots   rune
	series int // the last to draw here
}

func newCanvas(columns, rows int, braille bool) *canvas {
	c := &canvas{braille: braille, across: 1, down: 1}
	if braille {
		c.across, c.down = 2, 4
	}
	for range rows {
		c.cells = append(c.cells, make([]canvasCell, columns))
	}
	return c
}

// plot joins each point to the one before it.
func (c *canvas) plot(series int, points []Point, xs, ys span) {
	right, bottom := float64(len(c.cells[0])*c.across-1), float64(len(c.cells)*c.down-1)
	var fromX, fromY float64
	joined := false
	for _, p := range points {
		if !finite(p.X) || !finite(p.Y) {
			joined = false
			continue
		}
		x, y := xs.share(p.X)*right, (1-ys.share(p.Y))*bottom
		if !joined {
			fromX, fromY = x, y
		}
		steps := math.Ceil(max(math.Abs(x-fromX), math.Abs(y-fromY), 1))
		for step := 1.0; step <= steps; step++ {
			c.dot(series, int(math.Round(fromX+(x-fromX)*step/steps)), int(math.Round(fromY+(y-fromY)*step/steps)))
		}
		fromX, fromY, joined = x, y, true
	}
}

func (c *canvas) dot(series, x, y int) {
	bits := [4][2]rune{{0x01, 0x08}, {0x02, 0x10}, {0x04, 0x20}, {0x40, 0x80}}
	cell := &c.cells[y/c.down][x/c.across]
	cell.dots, cell.series = cell.dots|bits[y%c.down][x%c.across], series
}

func (c *canvas) row(row int, style Style) string {
	const emptyBraille = '\u2800'
	var line strings.Builder
	var run []rune // of one series
	for i, cell := range c.cells[row] {
		switch {
		case cell.dots == 0:
			line.WriteByte(' ')
			continue
		case c.braille:
			run = append(run, emptyBraille+cell.dots)
		default:
			run = append(run, rune(symbols[cell.series]))
		}
		if rest := c.cells[row][i+1:]; len(rest) == 0 || rest[0].dots == 0 || rest[0].series != cell.series {
			line.WriteString(style.Paint(seriesInks[cell.series], string(run)))
			run = run[:0]
		}
	}
	return strings.TrimRight(line.String(), " ")
}
