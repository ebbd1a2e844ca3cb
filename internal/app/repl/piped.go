package repl

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"strings"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/client"
	"github.com/streamsql/streamsql/internal/app/repl/internal/render"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/base/memory"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/format/encode"
	"github.com/streamsql/streamsql/internal/format/formats"
	"github.com/streamsql/streamsql/internal/format/table"
)

// Pipe is the shell with no terminal. It runs each statement of options.Stdin as it comes, until one fails, and writes the results
// to options.Stdout, as CSV unless the Format is "table". They run on the server, or if that is nil, in an engine with the options.
func Pipe(ctx context.Context, server client.Client, options streamsql.Options) (err error) {
	p := &pipe{out: bufio.NewWriter(options.Stdout), asTable: options.Format == "table", backend: &remote{Client: server, warn: options.Warn}}
	in := options.Stdin
	if server == nil {
		options.Stdin = noInput{}
		engine, failure := openLocal(options)
		if failure != nil {
			return failure
		}
		defer func() { err = errors.Join(err, closeEngine(ctx, engine)) }()
		p.backend, engine.needsEnd = engine, true
	}
	// A read of standard input cannot be interrupted, so it is left to a goroutine.
	lines, feed := io.Pipe()
	defer lines.Close()
	defer context.AfterFunc(ctx, func() { feed.CloseWithError(ctx.Err()) })()
	go func() {
		_, err := io.Copy(feed, in)
		feed.CloseWithError(err)
	}()
	err = eachCommand(lines, "stdin", cmp.Or(options.MaxScriptSize, longestStatement), func(c command) error { return p.run(ctx, c) })
	if (err == nil || errors.Is(err, errQuit)) && p.transaction() != streamsql.Idle {
		return diag.Errorf(diag.Pos{}, "the input ends inside a transaction, so that has been rolled back").WithHint("end it with COMMIT")
	} else if errors.Is(err, errQuit) {
		return nil
	}
	return err
}

const longestStatement = 16 << 20

var errQuit = errors.New("quit")

// eachCommand runs those of a script as they are read, until one fails. The last needs no semicolon.
func eachCommand(script io.Reader, name string, longest int, run func(command) error) error {
	var g gatherer
	number := 0
	runAll := func(finished []string) error {
		for _, text := range finished {
			parsed, err := parseCommand(text)
			if err == nil {
				err = run(parsed)
			}
			if err != nil {
				return moved(err, typed, name, number-1-strings.Count(text, "\n"))
			}
		}
		return nil
	}
	lines := bufio.NewScanner(script)
	lines.Split(scanLines)
	for lines.Buffer(nil, longest); g.text.Len() <= longest && lines.Scan() && lines.Err() == nil; {
		number++
		if err := runAll(g.add(lines.Text())); err != nil {
			return err
		}
	}
	if g.text.Len() > longest || errors.Is(lines.Err(), bufio.ErrTooLong) {
		return diag.Errorf(diag.Pos{}, "%s:%d: the statement is larger than the limit of %s", name, number+1, memory.Size(longest)).
			WithHint("insert fewer rows at a time")
	} else if lines.Err() != nil || g.empty() {
		return lines.Err()
	}
	return runAll([]string{strings.TrimSuffix(g.text.String(), "\n")})
}

// scanLines keeps a carriage return, which may be inside quotes.
func scanLines(data []byte, atEnd bool) (advance int, line []byte, err error) {
	advance, line, err = bufio.ScanLines(data, atEnd)
	if line != nil {
		line = bytes.TrimSuffix(data[:advance], []byte("\n"))
	}
	return advance, line, err
}

type pipe struct {
	backend
	out     *bufio.Writer
	asTable bool
}

func (p *pipe) run(ctx context.Context, c command) error {
	switch c := c.(type) {
	case execute:
		return p.execute(ctx, c.sql)
	case quit:
		return errQuit
	case stop:
		if c.query != 0 {
			return p.execute(ctx, c.sql())
		}
	case lister:
		if d, ok := c.(describe); ok && d.query != 0 {
			break
		}
		l, err := c.list(ctx, p.backend)
		if err != nil {
			return err
		}
		add, flush := p.writer(l.columns)
		for _, texts := range l.rows {
			values := make([]*string, len(texts))
			for i := range texts {
				values[i] = &texts[i]
			}
			_ = add(remoteRow(values)) // Flushing tells.
		}
		return flush()
	}
	return diag.Errorf(diag.Pos{}, "this command is only for the shell on a terminal").WithHint("piped input takes SQL, SHOW, DESCRIBE and STOP n")
}

func (p *pipe) execute(ctx context.Context, sql string) error {
	queries, err := p.start(ctx, sql)
	if err != nil || queries == nil {
		return err
	}
	add, flush := p.writer(columnsOf(queries[0].Columns()))
	return cmp.Or(follow(ctx, queries[0], add, flush), flush())
}

// writer starts a result.
func (p *pipe) writer(columns []table.Column) (add func(row) error, flush func() error) {
	if p.asTable {
		return p.tableWriter(columns)
	}
	texts := make([]types.Column, len(columns))
	for i, column := range columns {
		texts[i] = types.Column{Name: column.Name, Type: types.Text}
	}
	written := formats.Written()
	line := written[written.OfExtension(".csv")].Writer().(encode.LineFormat).NewLine(texts)
	_, _ = p.out.Write(line.Opening(line.Header))
	return func(r row) error {
		values, err := r.texts()
		text := p.out.AvailableBuffer()
		for i, value := range values {
			if text = append(text, line.Fields[i].Before...); value != nil {
				text = line.Fields[i].Escape(text, *value)
			}
		}
		if err == nil {
			_, err = p.out.Write(append(text, line.End...))
		}
		return err
	}, p.out.Flush
}

func (p *pipe) tableWriter(columns []table.Column) (add func(row) error, flush func() error) {
	var rows [][]string
	t := render.NewTable(columns)
	add = func(r row) error {
		texts, err := spell(r, "NULL")
		rows = append(rows, texts)
		return err
	}
	return add, func() error {
		if rows != nil {
			_, _ = p.out.WriteString(strings.Join(t.Lines(render.Style{Width: math.MaxInt32}, rows), "\n") + "\n")
		}
		rows = nil
		return p.out.Flush()
	}
}
