package linearroad

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
)

// The files, as indexes of tables and of layouts.
const input, tollHistory = 0, 1

var layouts = [...]struct{ name, header string }{
	input:       {"input.csv", "type,time,vid,speed,xway,lane,dir,seg,pos,qid,day"},
	tollHistory: {"toll_history.csv", "vid,day,xway,tolls"},
}

// The types of an input row, and the value of a field that its type does not have.
const positionReport, balanceRequest, expenditureRequest, unused = 0, 2, 3, -1

// table takes the rows of a file. An error in writing is kept, and returned by Flush.
type table struct{ *bufio.Writer }

type tables [len(layouts)]table

func (t table) add(row ...int) {
	line := t.AvailableBuffer()
	for _, value := range row {
		line = append(strconv.AppendInt(line, int64(value), 10), ',')
	}
	line[len(line)-1] = '\n'
	_, _ = t.Write(line)
}

// WriteFiles writes input.csv and toll_history.csv in dir, which it creates if need be.
// If it cannot finish them they are removed, so that they are not taken for the whole.
func WriteFiles(ctx context.Context, dir string, c Config) (err error) {
	if err := c.Check(); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return fmt.Errorf("cannot create the folder for the files: %w", err)
	}
	var files []*os.File
	defer func() {
		for _, file := range files {
			err = cmp.Or(err, file.Close())
		}
		if err != nil {
			err = fmt.Errorf("cannot write the files: %w", err)
			for _, file := range files {
				_ = os.Remove(file.Name()) // The first failure is the one to report.
			}
		}
	}()
	var to tables
	for i, layout := range layouts {
		file, err := os.Create(filepath.Join(dir, layout.name))
		if err != nil {
			return err
		}
		files, to[i] = append(files, file), table{bufio.NewWriterSize(file, 256<<10)}
		fmt.Fprintln(to[i], layout.header)
	}
	return simulate(ctx, c, &to)
}

func simulate(ctx context.Context, c Config, to *tables) (err error) {
	start, end := c.seconds()
	roads := make([]*expressway, c.Expressways)
	for i := range roads {
		roads[i] = newExpressway(i, c.Seed, start)
	}
	for now := start; now < end && err == nil; now++ {
		for _, road := range roads {
			road.advance(now, to)
		}
		for _, t := range to {
			err = cmp.Or(err, t.Flush(), ctx.Err())
		}
	}
	return err
}
