// Package scripttest runs tests that are written as text: a script, its input and what it must print.
//
// A file holds many cases. Lines that start with "<<<" give a case its input, and lines that start
// with ">>>" say what must come out:
//
//	=== a filter keeps arrival order
//	CREATE STREAM s (t INT, v INT) ORDER BY t SOURCE 's.csv';
//	SELECT v FROM s WHERE v > 1;
//	<<< run --timestamps
//	<<< file s.csv
//	1,1
//	2,5
//	>>> stdout
//	_time,v
//	2,5
//
// These are all the markers. Each but "===" is optional, and those with ">>>" come last, in this order.
//
//	=== NAME           starts a case; the text under it is the script, script.sql
//	<<< run FLAGS      gives flags to "streamsql run"; quotes keep spaces in one
//	<<< explain FLAGS  runs "streamsql explain" instead
//	<<< stdin          standard input
//	<<< file NAME      a file beside the script
//	>>> stdout         standard output
//	>>> error          standard error, of a run that fails
//	>>> stderr         standard error, of a run that succeeds
//	>>> file NAME      a file that the run wrote
//
// Output must match exactly, and what is not listed must be empty. Blank lines at the end of a
// section only set cases apart; output that itself ends in one is followed by ">>> end".
//
// What stands before the first case is shared by all: its files and its command, and its text, which
// runs before each script as setup.sql. Comments are those of SQL, in a script or in that text.
//
// A case runs in a folder of its own, whose name is left out of messages. It runs once for each of
// [Configurations], since none of them may change a byte.
//
// # Examples in Markdown
//
// In a file named *.md, each block fenced as "sql" is a script. The blocks that follow it give its
// standard output (fenced as "csv", "tsv", "jsonl" or "text"), its standard error ("error"), or both
// in that order. A block with file=NAME after its language is a file for the next script. After
// "sql" may stand flags="FLAGS", and the word explain.
package scripttest
