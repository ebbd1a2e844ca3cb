// Package test holds the tests of the whole. They use streamsql as a host program or a user would, on the
// scripts in testdata and the examples in the manual.
package test
