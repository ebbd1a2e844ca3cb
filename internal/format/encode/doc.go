// Package encode writes rows as CSV, JSON lines or a table for people to read.
//
// A Writer of lines gathers rows in a block. It encodes on its caller's goroutine until a block has filled, and from then
// on through a ring of blocks, which workers encode side by side and write in order. The ring bounds memory, and holds
// the caller back if the destination is slow. A table holds its first rows back, to learn the widths of its columns.
// A MessageEncoder spells one row at a time, for a sink such as Kafka.
package encode
