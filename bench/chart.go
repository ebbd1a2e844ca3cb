package main

import (
	"fmt"
	"html"
	"math"
	"strings"
	"time"
)

// chart shows the heats against one peer, and their mean, as bars on a linear scale from zero.
type chart struct {
	peer  peer
	heats []heat
}

// panel is the part of a chart that shows one cost.
type panel struct {
	title string
	cost  cost
	spell func(int64) string
}

func panels() []panel {
	spellTime := func(nanoseconds int64) string { return duration(time.Duration(nanoseconds)) }
	return []panel{{"Wall time", wallTime, spellTime}, {"CPU time", cpuTime, spellTime}, {"Peak memory", peakMemory, size}}
}

func (c chart) rows() []heat { return append(c.heats[:len(c.heats):len(c.heats)], meanHeat(c.heats)) }

// share returns a run's cost as a part of the largest in its panel.
func (c chart) share(p panel, run measurement) float64 {
	largest := int64(1)
	for _, h := range c.heats {
		largest = max(largest, p.cost(h.theirs), p.cost(h.ours))
	}
	return float64(p.cost(run)) / float64(largest)
}

// text draws the chart for a terminal.
func (c chart) text() string {
	const barWidth, cellWidth = 18, 29
	var out strings.Builder
	line := func(query standardQuery, engine string, cell func(panel) string) {
		text := fmt.Sprintf("%-5s%-10s", query, engine)
		for _, p := range panels() {
			text += fmt.Sprintf("%-*s", cellWidth, cell(p))
		}
		fmt.Fprintln(&out, strings.TrimRight(text, " "))
	}
	bars := func(run measurement, ink string) func(panel) string {
		return func(p panel) string {
			return strings.Repeat(ink, int(math.Ceil(barWidth*c.share(p, run)))) + " " + p.spell(p.cost(run))
		}
	}
	line("", "", func(p panel) string { return p.title })
	for _, h := range c.rows() {
		line(h.query, c.peer.name, bars(h.theirs, "░"))
		line("", "streamsql", bars(h.ours, "█"))
	}
	return out.String()
}

// The picture's measures, in pixels, and its colours.
const (
	pictureWidth, margin       = 960, 16
	labelWidth, panelWidth     = 52, 296
	longestBar, barHeight      = 160, 10
	headingHeight, rowHeight   = 72, 27
	theirColour, ourColour     = "#a8b0b9", "#0b62c4"
	textColour, stripingColour = "#1f2328", "#f4f6f8"
)

// picture draws charts one below another, as SVG.
func picture(charts []chart) []byte {
	var body strings.Builder
	top := margin
	for _, c := range charts {
		fmt.Fprintf(&body, "<g transform=\"translate(%d %d)\">\n", margin, top)
		top += c.draw(&body) + margin
		body.WriteString("</g>\n")
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %[1]d %[2]d" width="%[1]d" height="%[2]d" font-family="sans-serif" font-size="10" fill="%[3]s">
<rect width="100%%" height="100%%" fill="white"/>
%[4]s</svg>
`, pictureWidth, top, textColour, &body)
}

func (c chart) draw(svg *strings.Builder) (height int) {
	const bold, large, right = ` font-weight="bold" font-size="12"`, ` font-weight="bold" font-size="15"`, ` text-anchor="end" font-size="12"`
	text := func(x, y int, style, words string) {
		fmt.Fprintf(svg, "<text x=\"%d\" y=\"%d\"%s>%s</text>\n", x, y, style, html.EscapeString(words))
	}
	box := func(x, y, width, height int, colour string) {
		fmt.Fprintf(svg, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" fill=\"%s\"/>\n", x, y, width, height, colour)
	}
	text(0, 14, large, fmt.Sprintf("Against %s %s: %s", c.peer.name, c.peer.version, c.peer.task))
	for i, key := range []struct{ name, colour string }{{c.peer.name, theirColour}, {"streamsql", ourColour}} {
		box(80*i, 28, barHeight, barHeight, key.colour)
		text(80*i+14, 37, "", key.name)
	}
	text(180, 37, "", fmt.Sprintf("Shorter is better. Each ratio is %s's cost over streamsql's, and the mean is geometric. %s",
		c.peer.name, c.peer.caveat))
	for i, p := range panels() {
		text(labelWidth+i*panelWidth, headingHeight-8, bold, p.title)
		text(labelWidth+(i+1)*panelWidth-28, headingHeight-8, right, "ratio")
	}
	height = headingHeight
	for row, h := range c.rows() {
		if row%2 == 0 {
			box(0, height, pictureWidth-2*margin, rowHeight, stripingColour)
		}
		text(4, height+18, bold, string(h.query))
		for i, p := range panels() {
			left := labelWidth + i*panelWidth
			bar := func(y int, run measurement, colour string) {
				length := int(math.Ceil(longestBar * c.share(p, run)))
				box(left, y, length, barHeight, colour)
				text(left+length+4, y+barHeight-1, "", p.spell(p.cost(run)))
			}
			bar(height+3, h.theirs, theirColour)
			bar(height+4+barHeight, h.ours, ourColour)
			text(left+panelWidth-28, height+18, right, h.ratio(p.cost).String())
		}
		height += rowHeight
	}
	return height
}
