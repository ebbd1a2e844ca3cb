package render

import (
	"math"
	"strings"

	"github.com/clipperhouse/displaywidth"
)

// Bar is one bar of a chart.
type Bar struct {
	Label string
	Value float64 // one that is not finite has no bar
	Text  string  // the value, as it is shown
}

// Bars draws a line for each bar. All start from zero, so negative ones go to the left.
func (s Style) Bars(bars []Bar) (lines []string) {
	var labelWidth, textWidth int
	var values span
	for _, bar := range bars {
		labelWidth = max(labelWidth, displaywidth.String(Cut(bar.Label, s.Width/2)))
		textWidth = max(textWidth, displaywidth.String(Cut(bar.Text, s.Width/2)))
		if finite(bar.Value) {
			values = values.with(bar.Value)
		}
	}
	room := float64(max(s.Width-labelWidth-textWidth-2*len(gap), 0))
	place := func(value float64) float64 { return values.share(value) * room }
	zero := math.Floor(place(0))
	for _, bar := range bars {
		line := Cut(padRight(Cut(bar.Label, labelWidth), labelWidth)+gap+padLeft(Cut(bar.Text, textWidth), textWidth), s.Width)
		start, length := zero, place(bar.Value)-place(0)
		if length < 0 {
			length = min(math.Round(-length), zero) // Blocks can be partly filled only from the left.
			start -= length
		}
		if finite(bar.Value) && s.blocks(length) != "" {
			line += gap + spaces(int(start)) + s.Paint(seriesInks[0], s.blocks(length))
		}
		lines = append(lines, line)
	}
	return lines
}

func (s Style) blocks(length float64) string {
	if s.ASCII {
		return strings.Repeat("#", int(math.Round(length)))
	}
	eighths := int(math.Round(length * 8))
	return strings.Repeat("█", eighths/8) + [...]string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
}

// span is the range of an axis.
type span struct{ low, high float64 }

func (s span) with(value float64) span { return span{min(s.low, value), max(s.high, value)} }

// share says where a value lies, from 0 to 1. Halving keeps the widest range from overflowing.
func (s span) share(value float64) float64 {
	if size := s.high/2 - s.low/2; size > 0 {
		return (value/2 - s.low/2) / size
	}
	return 0
}

func finite(value float64) bool { return !math.IsNaN(value) && !math.IsInf(value, 0) }
