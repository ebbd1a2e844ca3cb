// Package differential holds generated expressions, aggregates and queries against a real DuckDB, whose path is in the environment
// variable DUCKDB. Without it the tests are skipped. Each query runs on a table, and on a stream that is fed row by row.
//
// Where DuckDB is given another spelling, docs/coming-from.md lists the difference.
package differential
