// Package examples holds whole jobs, each in a folder with its data and its tests. README.md lists them.
package examples
