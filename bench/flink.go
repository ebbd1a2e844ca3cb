package main

import (
	"bufio"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const flinkVersion = "2.2.0"

var (
	//go:embed peers/flink.sql
	flinkQueries string
	//go:embed peers/FlinkRunner.java
	flinkRunner []byte
)

// flink is a running FlinkRunner, whose source describes the requests and replies.
type flink struct {
	*bench
	jvm      *exec.Cmd
	requests io.Writer
	replies  *bufio.Reader
}

var errAbandoned = errors.New("the job ran out of time in Flink; raise -timeout or lower -scale")

// startFlink installs, compiles and starts what runs Flink's jobs, with any more options for the JVM. The caller must call stop.
func (b *bench) startFlink(ctx context.Context, options ...string) (*flink, error) {
	prefix, err := b.install(ctx, "apache-flink-libraries="+flinkVersion, "openjdk=17")
	if err != nil {
		return nil, err
	}
	const libraries = "lib/python*/site-packages/pyflink/lib"
	found, _ := filepath.Glob(filepath.Join(prefix, libraries))
	if len(found) == 0 {
		return nil, fmt.Errorf("%s has no %s; delete it, and it will be installed again", prefix, libraries)
	}
	classPath := filepath.Join(found[0], "*") + string(filepath.ListSeparator) + b.scratch
	source := b.scratchFile("FlinkRunner.java")
	if err := os.WriteFile(source, flinkRunner, 0o666); err != nil {
		return nil, err
	}
	if _, err := b.answer(ctx, job{filepath.Join(prefix, "bin", "javac"), "-proc:none", "-cp", classPath, source}); err != nil {
		return nil, err
	}
	// The collector is the one made for throughput, and no job waits for the heap to grow.
	jvm := exec.CommandContext(ctx, filepath.Join(prefix, "bin", "java"), append(options,
		"-XX:+UseParallelGC", "-Xms4g", "-XX:MaxRAMPercentage=50", "-XX:+AlwaysPreTouch",
		"--add-opens=java.base/java.util=ALL-UNNAMED", "--add-opens=java.base/java.lang=ALL-UNNAMED",
		"-Djava.io.tmpdir="+b.scratch, "-Dlog4j2.level=OFF", "-cp", classPath, "FlinkRunner")...)
	jvm.Stderr = os.Stderr
	requests, inErr := jvm.StdinPipe()
	replies, outErr := jvm.StdoutPipe()
	if err := cmp.Or(inErr, outErr, jvm.Start()); err != nil {
		return nil, fmt.Errorf("cannot start Flink: %w", err)
	}
	return &flink{b, jvm, requests, bufio.NewReader(replies)}, nil
}

func (f *flink) stop() {
	_ = f.jvm.Process.Kill() // Its files are all in the scratch folder.
	_ = f.jvm.Wait()
}

func (f *flink) signal(ctx context.Context, name string) error {
	_, err := f.answer(ctx, job{"sh", "-c", fmt.Sprint("kill -", name, " ", f.jvm.Process.Pid)})
	return err
}

// execute runs a script on the files of a folder. Its changes go to the file named, or nowhere if that is "".
func (f *flink) execute(script, folder string, parallelism int, limit time.Duration, changes string) (m measurement, err error) {
	path := f.scratchFile("flink.sql")
	if err := os.WriteFile(path, []byte(strings.ReplaceAll(script, "$FOLDER", inSQLString(folder))), 0o666); err != nil {
		return m, err
	}
	_, writeErr := fmt.Fprintf(f.requests, "%s\t%d\t%d\t%s\n", path, parallelism, limit.Milliseconds(), changes)
	reply, readErr := f.replies.ReadString('\n')
	if err := cmp.Or(writeErr, readErr); err != nil {
		return m, fmt.Errorf("the process that runs Flink has ended: %w", err)
	}
	if reply = strings.TrimSpace(reply); reply == "abandoned" {
		return m, errAbandoned
	}
	if _, err := fmt.Sscanf(reply, "done %d %d %d", &m.wall, &m.cpu, &m.peakRSS); err != nil {
		return m, fmt.Errorf("the job in Flink %s", reply)
	}
	return m, nil
}

// flinkPeer races Flink on each continuous query. The sample serves to check its answers, and to warm it up.
func (b *bench) flinkPeer(ctx context.Context, sample, folder string) (peer, error) {
	theirSample, sampleErr := b.respelledForFlink(sample)
	theirFolder, folderErr := b.respelledForFlink(folder)
	if err := cmp.Or(sampleErr, folderErr); err != nil {
		return peer{}, err
	}
	f, err := b.startFlink(ctx)
	if err != nil {
		return peer{}, err
	}
	queries := dialect(sections(flinkQueries))
	if err := f.warmUp(queries, theirFolder); err != nil {
		f.stop()
		return peer{}, err
	}
	race := func(ctx context.Context, q standardQuery) (heat, error) {
		preamble, query, err := b.translate(queries, q)
		if err != nil {
			return heat{}, err
		} else if query == "" {
			return heat{query: q, excuse: queries.excuse(q)}, nil
		}
		if err := f.check(ctx, preamble+query, theirSample, b.standard(q, sample)); err != nil {
			return heat{}, err
		}
		theirs, parallelism, err := f.fastest(preamble+query, theirFolder)
		if err != nil {
			return heat{}, err
		}
		// After a job the JVM goes on compiling and collecting, which would take a core from the engine.
		if err := f.signal(ctx, "STOP"); err != nil {
			return heat{}, err
		}
		ours, err := b.race(ctx, b.heatRepeats(), os.DevNull, b.standard(q, folder).discarding())
		if err := cmp.Or(err, f.signal(ctx, "CONT")); err != nil {
			return heat{}, err
		}
		return heat{query: q, theirs: theirs, ours: ours[0], setting: fmt.Sprintf(" (parallelism %d)", parallelism)}, nil
	}
	return peer{
		name: "Flink", version: flinkVersion, race: race, stop: f.stop,
		task:      "the continuous query, from CSV files to a sink that discards",
		caveat:    "Flink's memory is only its heap in use.",
		leastMean: 16, leastEach: 8,
	}, nil
}

// warmUp has the JVM compile what all jobs share, such as the reading of CSV.
func (f *flink) warmUp(queries dialect, folder string) error {
	preamble, query, err := f.translate(queries, "q0")
	if err == nil {
		_, err = f.execute(preamble+query, folder, 1, f.timeout, "")
	}
	return err
}

// check fails unless the changes of Flink's script, at both parallelisms, add up to the same rows as the engine's.
func (f *flink) check(ctx context.Context, script, folder string, engine job) error {
	theirs, ours := f.scratchFile("flink-changes.csv"), f.scratchFile("streamsql-changes.csv")
	if _, err := f.measure(ctx, engine.with("--no-header"), ours); err != nil {
		return err
	}
	for _, parallelism := range []int{1, 2} {
		if _, err := f.execute(script, folder, parallelism, f.timeout, theirs); err != nil {
			return err
		}
		if err := sameRows(theirs, ours); err != nil {
			return fmt.Errorf("at parallelism %d: %w", parallelism, err)
		}
	}
	return nil
}

// fastest runs a script at parallelism 2 and then at 1, but abandons that once it can no longer win.
func (f *flink) fastest(script, folder string) (best measurement, parallelism int, err error) {
	const deployment = 500 * time.Millisecond // which a limit includes, and a wall time does not
	two, err := f.execute(script, folder, 2, f.timeout, "")
	if err != nil {
		return two, 2, err
	}
	one, err := f.execute(script, folder, 1, two.wall+deployment, "")
	if errors.Is(err, errAbandoned) || err == nil && two.wall < one.wall {
		return two, 2, nil
	}
	return one, 1, err
}

// respelledForFlink returns a copy of a folder of NEXMark's files that Flink can read: its CSV format
// takes neither a header nor RFC 3339.
func (b *bench) respelledForFlink(folder string) (string, error) {
	return b.cached("flink", []byte(filepath.Base(folder)), func(copies string) error {
		for _, name := range []string{"person.csv", "auction.csv", "bid.csv", "side.csv"} {
			if err := respell(filepath.Join(folder, name), filepath.Join(copies, name)); err != nil {
				return err
			}
		}
		return nil
	})
}

func respell(from, to string) error {
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	w, isHeader := bufio.NewWriter(target), true
	err = eachLine(from, func(line []byte) {
		if !isHeader {
			fmt.Fprintln(w, withSQLTimestamps(string(line)))
		}
		isHeader = false
	})
	return cmp.Or(err, w.Flush(), target.Close())
}
