package repl

import (
	"slices"
	"strings"
	"time"

	"github.com/clipperhouse/displaywidth"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/repl/internal/render"
	"github.com/streamsql/streamsql/internal/base/diag"
)

// watch is \watch or \plot.
type watch struct {
	view view
	subject
}

// panel is a view of a query that is redrawn in place. That of a job stands above the prompt.
type panel struct {
	*result
	view view
	job  *job // nil in the foreground
	owns bool // the query was started for the panel, and ends with it

	rows  []string
	drawn drawing
	next  time.Time // before which it is not drawn again for new rows
}

// drawing is all that a panel's rows depend on.
type drawing struct {
	style  render.Style
	height int
	total  int64
	due    streamsql.Instant
}

func (w watch) run(s *session) error {
	if w.subject == (subject{}) {
		if w.subject = s.lastQuery; w.subject == (subject{}) {
			return diag.Errorf(diag.Pos{}, "there is no query yet to show").WithHint(`give one, as in \watch SELECT * FROM sale;`)
		}
	}
	if w.query != 0 {
		return w.attach(s)
	}
	if err := w.checkIsQuery(); err != nil {
		return err
	}
	query, err := s.startOne(s.backend.following(w.text()))
	if err != nil {
		return err
	}
	columns := query.Columns()
	if query.Changes() {
		columns = columns[1:]
	}
	if w.view, err = w.view.suited(columns); err != nil {
		query.Stop()
		return err
	}
	s.closePanel()
	if !query.Live() {
		return s.watchToEnd(query, w.view)
	}
	s.openPanel(s.addJob(query), w.view, true)
	return s.settle()
}

// subscribe has a line of its own, which no excerpt shows.
const subscribe = "SUBSCRIBE\n"

func subscription(sql string) string {
	if tokenAt(sql, 0).is("SUBSCRIBE") {
		return sql
	}
	return subscribe + sql
}

func (b subject) checkIsQuery() error {
	if first := tokenAt(b.sql, 0); b.sql != "" && !first.is("(") && !isOneOf(first, queryWords) {
		return diag.Errorf(diag.Pos{File: &diag.File{Name: typed, Text: b.sql}, Offset: first.offset}, "expected a query, such as a SELECT")
	}
	return nil
}

// text returns the query that a subject spells or names.
func (b subject) text() string {
	switch {
	case b.name != "":
		return "SELECT * FROM " + quoteName(b.name)
	case b.file != "":
		return "SELECT * FROM " + b.file
	}
	return b.sql
}

// attach moves a running query's rows into the panel.
func (w watch) attach(s *session) error {
	j, err := s.job(w.query)
	if err != nil {
		return err
	}
	if j.board == nil {
		return diag.Errorf(diag.Pos{}, "query %d gives its rows to a stream, a table or a sink, and not to the shell", j.number)
	}
	if w.view, err = w.view.suited(j.board.columns); err != nil {
		return err
	}
	owns := s.watches(j) && s.panel.owns
	if !s.watches(j) {
		s.closePanel()
	}
	s.openPanel(j, w.view, owns)
	return nil
}

func (s *session) openPanel(j *job, as view, owns bool) {
	s.panel = &panel{result: j.result, view: as, job: j, owns: owns}
	j.flooding, j.room, j.pending = false, 0, nil
}

func (s *session) watches(j *job) bool { return s.panel != nil && s.panel.job == j }

// closePanel ends the watching of a job. Its rows are printed again, unless it ends too.
func (s *session) closePanel() {
	switch p := s.panel; {
	case p == nil:
	case p.owns:
		p.query.Stop()
		s.finish(p.job, isStopped)
	default:
		s.dropPanel()
		p.job.hidden = 0
		s.endRound(p.job, time.Now())
		s.announce(p.job)
	}
}

// dropPanel leaves the panel's last picture among the printed lines.
func (s *session) dropPanel() {
	lines, note := s.panel.picture(s.style(), s.panelHeight())
	s.panel = nil
	s.print(lines...)
	s.say("(" + note + ")")
}

func (s *session) watchToEnd(query query, as view) error {
	p := &panel{result: newResult(query, 0), view: as}
	p.board = newBoard(query)
	err := s.await(readAll(p.result), func(elapsed time.Duration) []string {
		rows := p.current(s.style(), s.panelHeight(), func(lines []string, note string) []string {
			return append(lines, s.statusRow(note)...)
		})
		return slices.Concat(rows, s.progressRow(p.result, elapsed))
	})
	s.printNotices()
	height := s.rowLimit
	switch as {
	case asTable:
		height += headingLines
	case asLines:
		height = chartHeight
	}
	lines, note := p.picture(s.style(), height)
	if err != nil {
		note += " so far"
	}
	s.print(lines...)
	s.say("(" + note + skipped(query.Status().Stats) + ")")
	s.lastQuery = subject{sql: query.Text()}
	return err
}

func (s *session) panelHeight() int { return max(s.terminal.Height*2/3-2, 1) }

func (p *panel) picture(style render.Style, height int) ([]string, string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.board.draw(p.view, style, height)
}

// refresh makes the panel, if there is one, show its newest rows without delay.
func (p *panel) refresh() {
	if p != nil {
		p.next = time.Time{}
	}
}

// current returns the panel's rows. New results change them ten times a second at most, and less
// often if drawing is slow.
func (p *panel) current(style render.Style, height int, frame func(lines []string, note string) []string) []string {
	due := p.query.Status().Due
	p.mutex.Lock()
	wanted, now := drawing{style, height, p.total, due}, time.Now()
	p.mutex.Unlock()
	if wanted.style != p.drawn.style || wanted.height != p.drawn.height || wanted != p.drawn && now.After(p.next) {
		p.drawn = wanted
		p.rows = frame(p.picture(style, height))
		pause := 100 * time.Millisecond
		if style.ASCII {
			pause = 2 * time.Second
		}
		p.next = now.Add(max(pause, 5*time.Since(now)))
	}
	return p.rows
}

// panelRows returns the panel between two rules. A terminal that cannot redraw gets each picture printed.
func (s *session) panelRows() []string {
	p, style := s.panel, s.style()
	if p == nil {
		return nil
	}
	rule := func(text string) []string {
		dash := "─"
		if style.ASCII {
			dash = "-"
		}
		text = render.Cut(dash+dash+" "+text+" ", style.Width)
		return []string{style.Paint(render.Faint, text+strings.Repeat(dash, style.Width-displaywidth.String(text)))}
	}
	return p.current(style, s.panelHeight(), func(lines []string, note string) []string {
		if note += "; Ctrl-C closes"; !p.drawn.due.IsZero() {
			note += "; more when time passes " + plainTime(p.drawn.due)
		}
		rows := slices.Concat(rule(p.job.tag()+oneLine(strings.TrimPrefix(p.query.Text(), subscribe))), lines, rule(note))
		if s.terminal.Dumb {
			s.print(rows...)
		}
		return rows
	})
}

// oneLine returns SQL without its secrets, its comments and its line breaks.
func oneLine(sql string) string {
	var line strings.Builder
	end := 0
	for _, t := range tokensOf(diag.Redact(sql)) {
		if t.offset > end && end > 0 {
			line.WriteByte(' ')
		}
		line.WriteString(t.text)
		end = t.end()
	}
	return line.String()
}
