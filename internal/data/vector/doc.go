// Package vector holds rows as typed columns, and the batches of changes that operators pass.
//
// A Vector is a column. It fills only the slices that its values need, so a loop over numbers with no NULL
// reads one []int64. A Batch adds each row's time, weight and origin, and leaves out the last two in the same way.
//
// Batches are reused: the owner appends, sends and truncates. View and Pick show a part of one without copying,
// and last only as long as its rows do. Strings never change, so they alone may be kept.
package vector
