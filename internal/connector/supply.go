package connector

import "strings"

// Supply says whether the rows of a source could be had again. That of a sink is the greatest of all that feed it.
type Supply int8

// The supplies, from the one that is easiest to replace.
const (
	Finite   Supply = iota // it ends, and another run is taken to get the same rows
	Piped                  // likewise, but it may run for long, as a pipe may
	Retained               // it never ends, and a fresh run starts with as many of the same rows as are still kept
	Fleeting               // a fresh run gets other rows, but one that resumes gets all since its checkpoint
	Once                   // no other run gets its rows
	Replayed               // they are the few that an earlier run left out, whose results they are no substitute for
)

// Supply returns that of the source. A pipe may carry a file or a feed, and is taken for a feed only if the script
// treats it as one: by the option follow, or else as the caller says.
func (r *Readable) Supply(asFeed bool) Supply {
	switch follows, _ := r.flag("follow"); {
	case r.Replays:
		return Replayed
	case !r.IsResumable() && (r.Live || follows || asFeed):
		return Once
	case !r.IsResumable():
		return Piped
	case !r.Live:
		return Finite
	case r.Consumes || strings.EqualFold(r.Option("start"), "end"):
		return Fleeting
	}
	return Retained
}

// Appends reports whether a fresh run adds to a sink's file, and does not replace it.
func (s Supply) Appends(sink Endpoint) bool {
	appends, given := sink.flag("append")
	return appends || !given && s >= Fleeting
}

// Preserves reports whether a fresh run must not erase what a sink's file holds.
func (s Supply) Preserves(sink Endpoint) bool {
	appends, given := sink.flag("append")
	return appends || !given && s >= Retained
}

// Rotates reports whether a sink's file is a log, which may be renamed or emptied during a run or between two.
func (s Supply) Rotates(sink Endpoint) bool { return s > Finite || s.Appends(sink) }

// flag reads an option that has been checked.
func (e Endpoint) flag(name string) (value, given bool) {
	value, err := Option{Value: e.Option(name)}.Truth()
	return value, err == nil
}
