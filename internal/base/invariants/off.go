//go:build !invariants

package invariants

// Enabled reports whether the build has the tag "invariants".
const Enabled = false

// Pacer spaces out the audits of a whole container. Without the tag there are none.
type Pacer struct{}

// Due reports whether to audit a container of this size now.
func (*Pacer) Due(int) bool { return false }
