package encode

import (
	"io"
	"slices"
)

// Destination counts the rows that a writer has taken.
type Destination struct {
	To        io.Writer
	quotes    bool // a line end between double quotes is part of its row
	delivered int64
}

// Delivered implements Writer.
func (d *Destination) Delivered() int64 { return d.delivered }

// Deliver writes lines, if there are any, which hold the given number of rows and perhaps headings.
// It does not trust a writer to report a short write.
func (d *Destination) Deliver(lines []byte, rows int) error {
	if len(lines) == 0 {
		return nil
	}
	n, err := d.To.Write(lines)
	n = max(0, min(n, len(lines)))
	d.delivered += int64(max(0, rows-d.rowsEndingIn(lines[n:])))
	if err == nil && n < len(lines) {
		return io.ErrShortWrite
	}
	return err
}

// rowsEndingIn reads the rest of some lines backward, since it may start inside quotes.
func (d *Destination) rowsEndingIn(rest []byte) (rows int) {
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
