// Package encode is what the writers of all formats share.
//
// A Writer of lines gathers rows in a block. It encodes on its caller's goroutine until a block has filled, and from then
// on through a ring of blocks, which workers encode side by side and write in order. The ring bounds memory, and holds
// the caller back if the destination is slow. A format need only say how a Line is spelled.
// A MessageEncoder spells one row at a time, for a sink such as Kafka.
package encode
