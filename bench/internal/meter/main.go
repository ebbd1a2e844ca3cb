// Meter runs a program and prints its wall time and CPU time in nanoseconds, and its peak RSS in bytes.
//
//	meter LIMIT OUTPUT PROGRAM [ARGUMENT...]
//
// The program's standard output goes to the file OUTPUT, and it is killed after the duration LIMIT.
//
// On Linux a child's peak RSS starts at that of its parent. The benchmark grows large as it makes data
// and runs the engine in its own process, so it starts each child through this small program.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"
)

func main() {
	if err := measure(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func measure(args []string) error {
	if len(args) < 3 {
		return errors.New("usage: meter LIMIT OUTPUT PROGRAM [ARGUMENT...]")
	}
	limit, err := time.ParseDuration(args[0])
	if err != nil {
		return err
	}
	output, err := os.Create(args[1])
	if err != nil {
		return err
	}
	defer output.Close()
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()

	child := exec.CommandContext(ctx, args[2], args[3:]...)
	child.Stdout, child.Stderr = output, os.Stderr
	start := time.Now()
	err = child.Run()
	wall := time.Since(start)
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("still running after %v; raise -timeout or lower -scale", limit)
	} else if err != nil {
		return err
	}
	state := child.ProcessState
	_, err = fmt.Println(wall.Nanoseconds(), (state.UserTime() + state.SystemTime()).Nanoseconds(), peakRSS(state))
	return err
}
