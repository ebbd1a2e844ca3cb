package repl

import (
	"strings"
	"time"

	"github.com/clipperhouse/displaywidth"

	"github.com/streamsql/streamsql/internal/app/repl/internal/render"
	"github.com/streamsql/streamsql/internal/base/diag"
)

type quit struct{}

func (quit) run(s *session) error {
	s.leaving = true
	return nil
}

// setRows is \rows.
type setRows struct{ limit int }

func (c setRows) run(s *session) error {
	const most = 100_000
	if c.limit > most {
		return diag.Errorf(diag.Pos{}, "the shell shows at most %s", render.Count(most, "row")).
			WithHint("send more to a file, with a stream that has a TARGET or with streamsql run")
	}
	s.rowLimit = c.limit
	for _, j := range s.jobs {
		s.endRound(j, time.Now())
	}
	return nil
}

// toggleRecords is \x.
type toggleRecords struct{}

func (toggleRecords) run(s *session) error {
	if s.records = !s.records; s.records {
		s.say(`Each value gets a line of its own, until the next \x.`)
	} else {
		s.say("Rows are shown as tables.")
	}
	return nil
}

type help struct{}

var helpTopics = [][2]string{
	{"SHOW STREAMS;", "also TABLES, VIEWS, AGGREGATES, FUNCTIONS, QUERIES"},
	{"DESCRIBE name;", "the columns of a declaration, a query or a 'file'"},
	{"SUMMARIZE name;", "the NULLs, range and mean of each of those columns"},
	{"SUBSCRIBE name;", "the rows of a view or a query, and then its changes"},
	{"COPY (query) TO …", "write its rows to a 'file'"},
	{"STOP n;", "end a query in the background, or ALL"},
	{"EXPLAIN query;", "its plan; ANALYZE adds rows and time by operator, and (FORMAT MERMAID) or (FORMAT JSON) changes the form"},
	{`\watch [query;]`, "a table that updates in place; give a query, its number, a name, or nothing for the last query"},
	{`\plot [line|bar] …`, `the same as a chart`},
	{`\i FILE`, "run a script"},
	{`\rows N`, "show up to N rows of a result"},
	{`\x`, "show whole values, each on a line of its own"},
	{`\q or Ctrl-D`, "leave"},
	{"Ctrl-C", "stop the query, or drop what is half typed"},
	{"Tab, Up, Ctrl-R", "complete a word; recall or search the history"},
}

const helpExample = `  CREATE STREAM sale (ts INT, item TEXT, price INT) ORDER BY ts;
  SELECT item, sum(price) FROM sale [TUMBLE 10] GROUP BY item;
  INSERT INTO sale VALUES (1, 'lamp', 20), (4, 'lamp', 25);
  ADVANCE TO 10;`

func (help) run(s *session) error {
	const indent, narrowest = 20, 50
	style := s.style()
	for _, topic := range helpTopics {
		words, margin := style.Paint(render.Bold, topic[0])+strings.Repeat(" ", indent-displaywidth.String(topic[0])), indent
		if style.Width < narrowest {
			s.print(style.Paint(render.Bold, topic[0]))
			words, margin = "  ", 2
		}
		for _, line := range render.Wrap(topic[1], style.Width-margin) {
			s.print(words + line)
			words = strings.Repeat(" ", margin)
		}
	}
	s.print("")
	s.print(render.Wrap("A statement ends with a semicolon. Try SELECT * FROM 'file.csv'; or these:", style.Width)...)
	s.printText(helpExample)
	return nil
}
