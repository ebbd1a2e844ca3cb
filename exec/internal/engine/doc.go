// Package engine runs one script after another on one graph, and keeps what they leave: tables, the hubs of the streams that
// rows are pushed into, and queries, each of which is a job.
//
// Scripts that change any of that take turns. Those that only read, and inserts into streams, run side by side.
//
// With a state folder, each change is a record in a log before it takes effect. A record holds effects, not the statements that
// had them: rows, and the statements and saved jobs that there are from then on. A checkpoint is such a record of
// everything, so one function loads both. docs/log-format.md describes them.
package engine
