// Package dataflow is the one runtime, which streamsql.Run, the shell and an Engine share.
//
// A Graph has jobs for its nodes, and the streams that rows are pushed into, called hubs, for its edges. A Job is some
// queries that succeed or fail together, with their sources and sinks: all of a script for Run, and one query for an
// Engine. Inside a job, rows pass from operator to operator by nested calls, so its output depends on nothing but
// the script and the input. Sources decode ahead of it, keyed operators work beside it, and sinks encode behind it,
// on goroutines of their own.
//
// The graph works in rounds. A round admits what the host has inserted so far, and then steps each job that has
// something to do, after those that feed it. So when it ends, every query has taken the same rows. Jobs join between
// rounds, and all of them draw on one budget of memory.
package dataflow
