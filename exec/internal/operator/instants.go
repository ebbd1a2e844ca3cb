package operator

// timed is an operator that has work to do when time passes. Its outlet calls complete before it
// passes on progress or the end.
type timed interface {
	// complete does what is due at the instants up to and including through.
	complete(through int64)
}

// instants makes an operator timed, where its work comes at the end of each instant that had changes.
type instants struct {
	now   int64
	open  bool
	close func()
}

func (in *instants) complete(through int64) {
	if in.open && in.now <= through {
		in.open = false
		in.close()
	}
}

// enter makes t the open instant.
func (in *instants) enter(t int64) {
	if t != in.now || !in.open {
		in.complete(t)
		in.now, in.open = t, true
	}
}
