// Package crash ends an engine at random moments, while several clients insert rows and change declarations: by killing its
// process, and by cutting the power of a simulated disk. Each time, the engine must come back with all that it had
// acknowledged, and with each row counted once in every result.
package crash
