package bind

import (
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// revised is asked where a rule of the language's second edition is about to change a continuous query,
// and reports whether it may. The state that a query saved under the first means nothing under the new rule.
func (s *scope) revised() bool {
	s.differs = true
	return !s.former
}

// withFormer completes a statement that s has bound. If the first edition differs on it, its query
// learns to bind itself again by that.
func (s *scope) withFormer(bound insertion, again func(*scope) insertion) insertion {
	if bound.query != nil && s.differs {
		bound.query.Former = func() (former *plan.Query) {
			first := s.scopeOf(s.binder.names)
			first.former, s.work = true, 0
			_ = diag.Catch(func() { former = again(first).query }) // What it refused has left no checkpoint.
			return former
		}
	}
	return bound
}
