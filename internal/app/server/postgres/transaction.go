package postgres

import (
	"context"
	"slices"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/server/postgres/pgsql"
)

const mostSavepoints = 1000

// transaction is what the port knows of one, beyond the state of the session.
type transaction struct {
	// isImplicit says that the port has begun it, so that the inserts of one query or pipeline take effect together.
	isImplicit bool
	inserts    int // statements so far
	savepoints []savepoint
}

type savepoint struct {
	name    string
	inserts int
}

// enter makes ready for a statement. With isLast, no other follows it in its query or pipeline.
func (c *conn) enter(ctx context.Context, role role, isLast bool) (err error) {
	state := c.session.State()
	switch {
	case role == controls:
	case state == streamsql.Aborted:
		return pgsql.Errorf(pgsql.Aborted, "the transaction has failed, so it takes no more statements").WithHint("end it with ROLLBACK")
	case role >= changes && c.settings.readOnly:
		return pgsql.Errorf(pgsql.ReadOnly, "this transaction is read-only")
	case role == inserts:
		if c.transaction.inserts++; state == streamsql.Idle && !isLast {
			_, err = c.session.Run(ctx, "BEGIN")
			c.transaction.isImplicit = err == nil
		}
	case role != neutral:
		return c.commitImplicit(ctx)
	}
	return err
}

func (c *conn) commitImplicit(ctx context.Context) error {
	if !c.transaction.isImplicit {
		return nil
	}
	c.transaction = transaction{}
	_, err := c.resultOf(c.session.Run(ctx, "COMMIT"))
	return err
}

// abort fails the transaction after an error.
func (c *conn) abort() {
	if c.session.Abort(); c.transaction.isImplicit {
		c.session.Close()
		c.transaction = transaction{}
	}
}

func (c *conn) endTransaction() {
	c.transaction = transaction{}
	c.closePortals(false)
	c.dropLocalSettings()
}

// readControl reads what begins or ends a transaction, which the engine checks.
func (c *conn) readControl(s *statement, words *pgsql.Scanner) {
	verb := words.Take()
	s.role = controls
	if words.AcceptAny("transaction", "work"); verb.Is("rollback") && words.Accept("to") {
		words.Accept("savepoint")
		name := words.Name()
		s.command("ROLLBACK", func() error { return c.rollBackTo(name) })
		return
	}
	readOnly := ""
	for ; words.Kind != pgsql.End; words.Take() {
		if words.Is("only") {
			readOnly = "on"
		} else if words.Is("write") {
			readOnly = "off"
		}
	}
	s.run = func(ctx context.Context, _ []any) (*result, error) {
		done, err := c.session.Run(ctx, s.text)
		if err == nil && c.transaction.isImplicit { // It takes that one over.
			c.transaction.isImplicit, done.Warnings = false, nil
		}
		if c.session.State() == streamsql.Idle {
			c.endTransaction()
		} else if readOnly != "" && err == nil {
			err = c.set("transaction_read_only", &readOnly, true)
		}
		return c.resultOf(done, err)
	}
}

func (c *conn) readSavepoint(s *statement, words *pgsql.Scanner) {
	releases := words.Accept("release")
	words.Accept("savepoint")
	name, t := words.Name(), &c.transaction
	if releases {
		s.command("RELEASE", func() error {
			at, err := t.find(name)
			t.savepoints = t.savepoints[:at]
			return err
		})
		return
	}
	s.command("SAVEPOINT", func() error {
		if c.session.State() == streamsql.Idle || t.isImplicit {
			return pgsql.Errorf(pgsql.NoTransaction, "a savepoint needs a transaction").WithHint("BEGIN first")
		} else if len(t.savepoints) == mostSavepoints || len(name) > longestName {
			return pgsql.Errorf(pgsql.OverLimit, "a transaction can have %d savepoints, with names of up to %d bytes", mostSavepoints, longestName)
		}
		t.savepoints = append(t.savepoints, savepoint{name, t.inserts})
		return nil
	})
}

// find returns the index of a savepoint, or with an error, their number.
func (t *transaction) find(name string) (int, error) {
	for at, saved := range slices.Backward(t.savepoints) {
		if saved.name == name {
			return at, nil
		}
	}
	return len(t.savepoints), pgsql.Errorf(pgsql.UnknownSavepoint, "savepoint %s does not exist", pgsql.Quote(name))
}

// rollBackTo does what a session allows, which keeps all of its inserts or none.
func (c *conn) rollBackTo(name string) error {
	t := &c.transaction
	at, err := t.find(name)
	if err != nil {
		return err
	}
	t.savepoints = t.savepoints[:at+1]
	if t.savepoints[at].inserts == 0 {
		c.session.Close()
		t.inserts = 0
		_, err = c.session.Run(context.Background(), "BEGIN")
	} else if t.savepoints[at].inserts < t.inserts || c.session.State() == streamsql.Aborted {
		err = pgsql.Errorf(pgsql.Unsupported, "the inserts before this savepoint cannot be kept without those after it, or after an error").
			WithHint("ROLLBACK the whole transaction")
	}
	return err
}
