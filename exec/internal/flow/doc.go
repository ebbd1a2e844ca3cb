// Package flow is what all operators share.
//
// Rows are pushed. An Operator takes batches, progress and the end from its input, and writes to an Outlet, which gathers rows
// into batches and calls its consumers in turn. So a query runs as nested calls on one goroutine. An operator with
// several inputs stands behind an Aligner, which holds back whichever runs ahead, and merges them by time.
//
// An Env is what the operators of a run have in common: the limit on their memory, and what becomes of a bad row. One that
// is not skipped closes its Outlet without an end, so nothing after it takes a later instant for complete.
package flow
