// Package types defines SQL's types and the one form that a value of any of them takes.
//
// A Value is an int64, a string and a NULL flag. It does not know its Type: the planner settles that once,
// and picks the code that reads it. Each SQL value has exactly one form, so equality and hashing need no type at all.
// Only order does; see Compare.
//
// Text is never changed once it is made. That is why View and Bytes need not copy, and an Arena can cut
// many strings from one allocation.
package types
