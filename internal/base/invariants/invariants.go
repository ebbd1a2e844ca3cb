// Package invariants switches on assertions that cost too much for a release. They run under the build tag
// "invariants", which `make test` and CI give:
//
//	if invariants.Enabled {
//		invariants.Assert(count >= 0, "a key has lost more copies than it had")
//	}
//
// Enabled is a constant, so without the tag the compiler drops the block and still inlines the function around it.
// An assertion is for a fault of the engine. Bad input needs an error, with or without the tag.
package invariants

// Violation is what a failed assertion panics with.
type Violation string

func (v Violation) Error() string { return "broken invariant: " + string(v) }

// Assert panics unless the condition holds. Call it only where Enabled has been tested, or the condition is
// computed in a release too.
func Assert(holds bool, fault string) {
	if !holds {
		panic(Violation(fault))
	}
}

// Catch runs f, and returns the assertion that failed in it, or "". It lets a test show that an assertion can fail.
func Catch(f func()) (violation Violation) {
	defer func() {
		switch caught := recover().(type) {
		case nil:
		case Violation:
			violation = caught
		default:
			panic(caught)
		}
	}()
	f()
	return ""
}
