// Package gofunc makes SQL functions and aggregates of a host program's Go code.
//
// Scalar and Aggregate read a signature by reflection, and NewSet reports one that SQL cannot call. The binder then fits
// a Function to each call, and gets the same scalar.Function or aggregate.Function as for a built-in one, so
// no evaluator tells them apart. Package govalue converts the arguments and results.
//
// An error from the host's code makes a bad row. A panic may have left its state in any shape, and ends the query.
package gofunc
