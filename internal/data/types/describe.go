package types

import "strings"

// Describe returns columns as the public API shows them, which is as a catalog.Column.
func Describe[C ~struct {
	Name             string
	Type             T
	Precision, Scale int
}, T ~string](columns []Column) (described []C) {
	for _, c := range columns {
		name, _, _ := strings.Cut(c.Type.String(), "(")
		if c.Type.IsNested() {
			name = c.Type.String()
		}
		described = append(described, C{c.Name, T(name), c.Type.Precision, c.Type.Scale})
	}
	return described
}
