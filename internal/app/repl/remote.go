package repl

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/app/client"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/base/memory"
)

// remote is the backend of a server.
//
// HTTP has no transaction that outlasts a request. So on either protocol the statements of one are checked as they come, held
// here, and sent together at COMMIT. No read would have seen them sooner, and a connection that breaks meanwhile loses nothing.
type remote struct {
	client.Client
	warn func(string)

	mutex sync.Mutex // A statement that has been left to itself may still be running.
	state streamsql.TransactionState
	held  []string
}

func (r *remote) transaction() streamsql.TransactionState {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.state
}

func (r *remote) start(ctx context.Context, sql string) (queries []query, err error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	switch kind := kindOf(sql); {
	case kind == "COMMIT" && r.state == streamsql.InTransaction:
		_, err = r.send(ctx, enclosed(r.held, kind))
		fallthrough
	case kind == "COMMIT" || kind == "ROLLBACK":
		r.state, r.held = streamsql.Idle, nil
	case r.state == streamsql.Aborted:
		err = diag.Aborted.Errorf(diag.Pos{}, "the transaction has failed, so it takes no more statements").WithHint("end it with ROLLBACK")
	case kind == "BEGIN" && r.state == streamsql.InTransaction:
		r.warn("there is already a transaction in progress")
	case kind == "BEGIN":
		r.state = streamsql.InTransaction
	case r.state == streamsql.InTransaction && kind != "SELECT" && kind != "SUBSCRIBE":
		if _, err = r.Run(ctx, enclosed([]string{sql}, "ROLLBACK")); err == nil {
			r.held = append(r.held, sql)
		}
		err = moved(err, ofSession, typed, -1)
	default:
		queries, err = r.send(ctx, sql)
	}
	if err != nil && r.state != streamsql.Idle {
		r.state, r.held = streamsql.Aborted, nil
	}
	return queries, err
}

// enclosed returns a transaction, whose statements start on its second line.
func enclosed(statements []string, end string) string {
	return "BEGIN;\n" + strings.Join(append(slices.Clip(statements), end), "\n;\n")
}

func (r *remote) send(ctx context.Context, sql string) ([]query, error) {
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, cancel)()
	result, err := r.Run(lasting, sql)
	if err != nil {
		cancel()
		return nil, moved(err, ofSession, typed, 0)
	}
	if tell(r.warn, result.Warnings, result.Rejected); result.Rows == nil {
		cancel()
		return nil, nil
	}
	const readAhead = 1024
	q := &remoteQuery{
		text: strings.TrimSuffix(strings.TrimSpace(sql), ";"), columns: result.Columns,
		cancel: cancel, rows: make(chan remoteRow, readAhead), done: make(chan struct{}),
	}
	go q.receive(lasting, result.Rows)
	if tokenAt(sql, 0).is("SUBSCRIBE") {
		q.id = r.numberOf(ctx, q.text)
	}
	return []query{q}, nil
}

// numberOf returns the one that the server has given to a subscription that has just begun, or 0 if that has ended already.
// Should another client have begun the same one since, the number is that one's, which does as well for a label.
func (r *remote) numberOf(ctx context.Context, sql string) (number int) {
	rows, _ := r.lookUp(ctx, "SELECT id, text FROM sys.queries WHERE status = 'running' AND lower(text) LIKE 'subscribe%' ORDER BY id", 2)
	for _, row := range rows {
		if oneLine(row[1]) == oneLine(sql) {
			number, _ = strconv.Atoi(row[0])
		}
	}
	return number
}

// lookUp is fetch outside any transaction, for rows with some number of columns.
func (r *remote) lookUp(ctx context.Context, sql string, columns int) ([][]string, error) {
	rows, err := fetch(ctx, &remote{Client: r.Client, warn: r.warn}, sql)
	if len(rows) > 0 && len(rows[0]) != columns {
		return nil, errStrange
	}
	return rows, err
}

// columns has to start the query, since HTTP has no other way to ask.
func (r *remote) columns(ctx context.Context, sql string) ([]catalog.Column, error) {
	queries, err := r.send(ctx, sql)
	if isUnending(err) {
		queries, err = r.send(ctx, subscription(sql))
	}
	if err != nil {
		return nil, err
	} else if queries == nil {
		return nil, errStrange
	}
	queries[0].Stop()
	return queries[0].Columns(), nil
}

func isUnending(err error) bool {
	fault, ok := errors.AsType[*streamsql.Error](err)
	return ok && fault.Code == string(diag.Unending)
}

func (r *remote) entries(ctx context.Context) (entries []catalog.Entry, _ error) {
	rows, err := r.lookUp(ctx, "SELECT name, kind, columns, time, text FROM sys.declarations", 5)
	for _, row := range rows {
		entry := catalog.Entry{Name: row[0], Kind: catalog.Kind(row[1]), Time: row[3], Text: row[4]}
		if json.Unmarshal([]byte(row[2]), &entry.Columns) != nil {
			return nil, errStrange
		}
		entries = append(entries, entry)
	}
	return entries, err
}

func (r *remote) running(ctx context.Context) ([][]string, error) {
	rows, err := r.lookUp(ctx, "SELECT id, rows_written, state_bytes, progress, '' AS due, text FROM sys.queries WHERE status = 'running'", 6)
	for _, row := range rows {
		bytes, _ := strconv.ParseInt(row[2], 10, 64)
		row[2], row[5] = memory.Size(bytes).String(), oneLine(row[5])
	}
	return rows, err
}

func (*remote) following(sql string) string { return subscription(sql) }

func (*remote) sync(context.Context) error { return nil }

// remoteQuery is rows that a goroutine receives from a server.
type remoteQuery struct {
	id      int // 0 unless it is live
	text    string
	columns []catalog.Column
	cancel  context.CancelFunc

	rows     chan remoteRow // closed at the end
	awaited  remoteRow      // has been taken from that, and not yet by the reader
	received atomic.Int64
	done     chan struct{}
	err      error // once done
}

type remoteRow []*string

func (r remoteRow) texts() ([]*string, error) { return r, nil }

func (remoteRow) Instant() streamsql.Instant { return streamsql.Instant{} }

func (q *remoteQuery) receive(ctx context.Context, rows client.Rows) {
	defer q.cancel()
	defer close(q.rows)
	defer close(q.done)
	defer rows.Close()
	for ctx.Err() == nil {
		values, err := rows.Next()
		if err != nil {
			if !errors.Is(err, io.EOF) && ctx.Err() == nil {
				q.err = moved(err, ofSession, typed, 0)
			}
			return
		}
		select {
		case q.rows <- values:
			q.received.Add(1)
		case <-ctx.Done():
		}
	}
}

func (q *remoteQuery) ready() iter.Seq[row] {
	return func(yield func(row) bool) {
		if first := q.awaited; first != nil {
			if q.awaited = nil; !yield(first) {
				return
			}
		}
		for range len(q.rows) {
			if !yield(<-q.rows) {
				return
			}
		}
	}
}

func (q *remoteQuery) Await(ctx context.Context) (bool, error) {
	if q.awaited == nil {
		select {
		case q.awaited = <-q.rows:
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
	if q.awaited == nil {
		return false, q.Wait()
	}
	return true, nil
}

func (q *remoteQuery) ID() int                   { return q.id }
func (q *remoteQuery) Live() bool                { return q.id != 0 }
func (q *remoteQuery) Text() string              { return q.text }
func (q *remoteQuery) Columns() []catalog.Column { return q.columns }
func (q *remoteQuery) Changes() bool             { return areChanges(q.columns) }

func (q *remoteQuery) Status() (status streamsql.QueryStatus) {
	select {
	case <-q.done:
		status.Ended = true
	default:
	}
	status.Written = q.received.Load()
	return status
}

func (q *remoteQuery) Stop() {
	q.cancel()
	<-q.done
}

func (q *remoteQuery) Wait() error {
	<-q.done
	return q.err
}
