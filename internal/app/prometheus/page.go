// Package prometheus writes metrics in Prometheus's text format.
package prometheus

import (
	"io"
	"strings"

	"github.com/VictoriaMetrics/metrics"
)

// ContentType is that of a Page.
const ContentType = "text/plain; version=0.0.4; charset=utf-8"

const prefix = "streamsql_"

// Page is the samples of one scrape. Each is given with its metric's name and meaning, and then each label's name and value.
type Page struct {
	set   *metrics.Set
	helps map[string]string
}

// NewPage returns an empty one.
func NewPage() *Page { return &Page{metrics.NewSet(), map[string]string{}} }

// Counter adds a sample of a count that only grows.
func (p *Page) Counter(name, help string, value int64, labels ...string) {
	p.set.GetOrCreateCounter(p.series(name, help, labels)).Set(uint64(value))
}

// Gauge adds a sample of any other number.
func (p *Page) Gauge(name, help string, value float64, labels ...string) {
	p.set.GetOrCreateGauge(p.series(name, help, labels), nil).Set(value)
}

// The library leaves quoting to its caller. The format has only these three escapes.
var escapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func (p *Page) series(name, help string, labels []string) string {
	p.helps["# HELP "+prefix+name+"\n"] = help
	var pairs []string
	for i := 0; i < len(labels); i += 2 {
		pairs = append(pairs, labels[i]+`="`+escapes.Replace(strings.ToValidUTF8(labels[i+1], "\uFFFD"))+`"`)
	}
	if pairs == nil {
		return prefix + name
	}
	return prefix + name + "{" + strings.Join(pairs, ",") + "}"
}

// Write writes the page. A reader that has gone away is no error.
func (p *Page) Write(w io.Writer) {
	var bare, whole strings.Builder
	metrics.ExposeMetadata(true)
	p.set.WritePrometheus(&bare)
	for line := range strings.Lines(bare.String()) {
		if help, ok := p.helps[line]; ok { // The library has no place for the text.
			line = strings.TrimSpace(line) + " " + help + "\n"
		}
		whole.WriteString(line)
	}
	_, _ = io.WriteString(w, whole.String())
}
