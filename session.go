package streamsql

import (
	"context"
	"path/filepath"
	"slices"
	"sync"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/base/opaque"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
)

// Session is one client's use of an Engine, in the manner of a database: it runs statements one after the other, counts
// their rows, and has transactions. It is for one goroutine at a time.
//
// A SELECT must end, so one on a live stream is refused unless it is a SUBSCRIBE. Inside BEGIN, inserts wait for COMMIT, and then take
// effect together; reads do not see them until then. Any other change is refused there.
type Session struct {
	engine *Engine
	rights *Rights

	state     TransactionState
	writes    []job.Write
	templates map[string]knownTemplate
}

// Rights limits a Session. Its SQL can do no more than the engine's Options allow, and by default no more than change the engine.
type Rights struct {
	// ReadOnly allows only SELECT and SUBSCRIBE.
	ReadOnly bool
	// Files is the one folder whose files it may name. Its relative paths start there.
	Files string
	// Network lets it name sockets and environment variables.
	Network bool
}

// TransactionState says whether a Session is inside BEGIN.
type TransactionState uint8

// The states.
const (
	Idle          TransactionState = iota
	InTransaction                  // inserts wait for COMMIT
	Aborted                        // a statement has failed, so all are refused until ROLLBACK
)

// Result is what a statement has done.
type Result struct {
	// Kind is its first words, such as SELECT, SUBSCRIBE, INSERT, CREATE MATERIALIZED VIEW or COMMIT.
	Kind string
	// Query has the rows of a SELECT or a SUBSCRIBE, and is otherwise nil. It fails when the statement's context is done.
	Query *Query
	// Rows counts those that it has inserted, updated or deleted, and Rejected those that any statement of the call has skipped.
	Rows, Rejected int64
	// Warnings has those of planning, and why the first few rows were rejected.
	Warnings []string
}

// Description is what a statement would take and give.
type Description struct {
	Kind                string
	Parameters, Columns []catalog.Column
}

// Session returns one that can do all that the engine can.
func (e *Engine) Session() *Session { return &Session{engine: e} }

// LimitedSession returns one for a client that is not trusted with the machine.
func (e *Engine) LimitedSession(rights Rights) *Session {
	if whole, err := filepath.Abs(rights.Files); err == nil && rights.Files != "" {
		rights.Files = whole
	}
	return &Session{engine: e, rights: &rights}
}

// State says whether the session is in a transaction.
func (s *Session) State() TransactionState { return s.state }

// Abort fails any transaction, as an error of one of its statements does.
func (s *Session) Abort() {
	if s.state != Idle {
		s.Close()
		s.state = Aborted
	}
}

// Close rolls any transaction back. The session can go on being used.
func (s *Session) Close() {
	for i := range s.writes {
		s.engine.inner.Release(&s.writes[i])
	}
	s.state, s.writes = Idle, nil
}

func (s *Session) newRequest(sql string, given parameters, result *Result) (*request, error) {
	script := Text(clientsScript, sql)
	if s.rights != nil {
		script.rights = &diag.Rights{Files: s.rights.Files, Network: s.rights.Network, Private: s.engine.settings.Private}
	}
	r, err := s.engine.newRequest(given, script)
	if err != nil {
		return nil, err
	}
	var mutex sync.Mutex
	r.script.NeedsEnd, r.script.Skips, r.isReadOnly = true, true, s.rights != nil && s.rights.ReadOnly
	r.settings.Warn = func(message string) {
		mutex.Lock()
		defer mutex.Unlock()
		if !slices.Contains(result.Warnings, message) {
			result.Warnings = append(result.Warnings, message)
		}
	}
	return r, nil
}

// Run runs some statements in turn until one fails, with args for $1, $2 and so on, and returns the result of the last. Changes
// are durable by then, unless they wait for a COMMIT. For SQL with no statement, the Kind is empty.
func (s *Session) Run(ctx context.Context, sql string, args ...any) (_ *Result, err error) {
	defer s.conclude(&err)
	result := new(Result)
	if isDone, err := s.runGeneric(ctx, sql, args, result); err != nil {
		return nil, err
	} else if isDone {
		return result, nil
	}
	r, err := s.newRequest(sql, parameters{args: args}, result)
	if err != nil {
		return nil, err
	}
	for statements := r.statements; len(statements) > 0; {
		if result.Query != nil {
			result.Query.Stop()
		}
		count := r.together(statements)
		rejected := result.Rejected
		*result = Result{Kind: ast.FirstWords(statements[count-1]), Warnings: result.Warnings}
		if err := s.run(ctx, r, statements[:count], result); err != nil {
			return nil, err
		}
		result.Rejected += rejected
		statements = statements[count:]
	}
	return result, nil
}

// conclude ends each call.
func (s *Session) conclude(err *error) {
	if *err = public(*err); *err != nil {
		s.Abort()
	}
}

func (s *Session) run(ctx context.Context, r *request, statements []ast.Statement, result *Result) error {
	first := statements[0]
	if command, ok := first.(*ast.Command); ok && command.Verb != ast.Backup && command.Verb != ast.Stop {
		return s.control(ctx, command.Verb, result)
	} else if err := s.checkAllowed(first, isBare(first)); err != nil {
		return err
	}
	if insert, ok := first.(*ast.Insert); ok && result.Kind == "INSERT" && (s.state != Idle || s.listsRowsOfStream(insert)) {
		writes, isOnce, err := r.inner.Evaluate(ctx, r.planning(ctx, statements, true))
		if err != nil {
			return err
		} else if isOnce {
			return s.write(ctx, writes[0], "", result)
		}
	}
	if s.state != Idle && !isBare(first) {
		return diag.InTransaction.Errorf(first.Position(), "this cannot be undone, so it cannot be inside a transaction").
			WithHint("only inserts can; run this after COMMIT, or with a driver's autocommit on")
	}
	outcome, err := r.start(ctx, statements)
	read, others := plan.Split(r.wrap(outcome.Queries), func(q *Query) bool { return q.inner.Plan().Sink == plan.Stdout })
	if result.note(outcome); read != nil && err != nil {
		read[0].Stop()
	} else if read != nil {
		result.Query = read[0]
		r.bind(ctx, result.Query)
	}
	if err != nil || read != nil {
		return err
	}
	err = r.settle(ctx, others)
	for _, q := range others {
		if _, declares := first.(ast.Declaration); !q.Live() && !declares {
			result.Rows += q.Status().Written
		}
	}
	return err
}

func (r *Result) note(outcome job.Outcome) {
	r.Rows, r.Rejected, r.Warnings = outcome.Rows, outcome.Rejected, append(r.Warnings, outcome.Reasons...)
}

func (s *Session) listsRowsOfStream(insert *ast.Insert) bool {
	target, _ := s.engine.inner.Names().Lookup(schema.Relations, insert.Target.Text)
	_, isStream := target.(*ast.CreateStream)
	_, listsRows := insert.Query.Body.(*ast.Values)
	return isStream && listsRows
}

// checkAllowed refuses a statement, which may be nil, that the session's rights or its transaction rule out.
func (s *Session) checkAllowed(statement ast.Statement, onlyReads bool) error {
	switch {
	case s.state == Aborted:
		return diag.Aborted.Errorf(diag.Pos{}, "the transaction has failed, so it takes no more statements").WithHint("end it with ROLLBACK")
	case s.rights != nil && s.rights.ReadOnly && !onlyReads:
		return readOnly(statement)
	}
	return nil
}

func readOnly(statement ast.Statement) error {
	fault := diag.Denied.Errorf(diag.Pos{}, "this user can only read and subscribe")
	if statement != nil {
		fault.Pos = statement.Position()
	}
	return fault
}

func (s *Session) control(ctx context.Context, verb ast.Verb, result *Result) error {
	switch {
	case verb == ast.Begin && s.state == Idle:
		s.state = InTransaction
	case verb == ast.Begin:
		result.Warnings = append(result.Warnings, "there is already a transaction in progress")
		return s.checkAllowed(nil, true)
	case verb == ast.Commit && s.state == InTransaction:
		return s.commit(ctx, "", result)
	default:
		if s.state == Aborted {
			result.Kind = string(ast.Rollback)
		}
		s.Close()
	}
	return nil
}

// write takes over rows that may have been counted in part. Outside a transaction, it commits them.
func (s *Session) write(ctx context.Context, w job.Write, key string, result *Result) error {
	err := s.engine.inner.Hold(&w)
	if s.writes = append(s.writes, w); s.state == Idle && err != nil {
		s.Close()
	} else if s.state == Idle {
		return s.commit(ctx, key, result)
	}
	for _, b := range w.Rows {
		result.Rows += int64(b.Len())
	}
	result.Rejected = int64(len(w.Rejected))
	return err
}

func (s *Session) commit(ctx context.Context, key string, result *Result) error {
	defer s.Close()
	if s.writes == nil {
		return nil
	}
	outcome, err := s.engine.inner.Commit(ctx, s.writes, key)
	result.note(outcome)
	return err
}

// Describe checks one statement before its parameters have values, and changes nothing. If the type of one is known, pass a sample
// of it among the samples, and nil for the others. Parameters is right only for those others.
func (s *Session) Describe(ctx context.Context, sql string, samples ...any) (_ *Description, err error) {
	defer s.conclude(&err)
	r, err := s.newRequest(sql, parameters{args: samples, unbound: true}, new(Result))
	switch {
	case err != nil:
		return nil, err
	case len(r.statements) == 0:
		return new(Description), nil
	case len(r.statements) > 1:
		return nil, diag.Syntax.Errorf(r.statements[1].Position(), "only one statement can be prepared at a time")
	}
	statement := r.statements[0]
	d := &Description{Kind: ast.FirstWords(statement)}
	if _, isCommand := statement.(*ast.Command); isCommand {
		return d, nil
	} else if err := s.checkAllowed(statement, isBare(statement)); err != nil {
		return nil, err
	}
	checked, err := r.check(ctx, r.statements)
	if err != nil {
		return nil, err
	}
	d.Parameters = checked.Parameters()
	for _, q := range checked.Queries() {
		if inner := opaque.Open(*q); inner.Source == statement && inner.Sink == plan.Stdout {
			d.Columns = q.Columns()
		}
	}
	return d, nil
}
