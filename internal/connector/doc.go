// Package connector opens the URIs that a script reads and writes.
//
// An Endpoint is a URI with its options. It is first checked, which touches nothing, and later opened. A source opens as
// partitions, each a Reader of chunks of columns that package decode fills ahead of the caller. A live Source gains and loses
// partitions as it runs. An Output encodes rows behind the caller. Both hold back whoever is faster, so rows never pile up.
//
// For checkpoints, each chunk and each sink has a position that only its connector understands; see
// docs/checkpoint-positions.md. Each kind of URI is a Scheme, in a folder of its own; package schemes lists them.
package connector
