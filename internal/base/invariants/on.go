//go:build invariants

package invariants

// Enabled reports whether the build has the tag "invariants".
const Enabled = true

// Pacer spaces out the audits of a whole container, so that they add a constant to the cost of a change.
// It takes no space without the tag, unless it is a struct's last field.
type Pacer struct{ credit int }

// Due is called at each change, and reports whether to audit a container of this size now. A small one always is.
func (p *Pacer) Due(size int) bool {
	const entriesPerChange = 4
	p.credit += entriesPerChange
	if p.credit < size {
		return false
	}
	p.credit = 0
	return true
}
