package encode

import (
	"io"
	"slices"
)

// destination counts the rows that a writer has taken.
type destination struct {
	to        io.Writer
	quotes    bool // a line end between double quotes is part of its row
	delivered int64
}

func (d *destination) Delivered() int64 { return d.delivered }

// deliver writes lines, if there are any, which hold the given number of rows and perhaps headings.
// It does not trust a writer to report a short write.
func (d *destination) deliver(lines []byte, rows int) error {
	if len(lines) == 0 {
		return nil
	}
	n, err := d.to.Write(lines)
	n = max(0, min(n, len(lines)))
	d.delivered += int64(max(0, rows-d.rowsEndingIn(lines[n:])))
	if err == nil && n < len(lines) {
		return io.ErrShortWrite
	}
	return err
}

// rowsEndingIn reads the rest of some lines backward, since it may start inside quotes.
func (d *destination) rowsEndingIn(rest []byte) (rows int) {
	quoted := false
	for _, c := range slices.Backward(rest) {
		if c == '"' && d.quotes {
			quoted = !quoted
		} else if c == '\n' && !quoted {
			rows++
		}
	}
	return rows
}
