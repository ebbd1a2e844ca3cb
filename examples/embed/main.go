// Embed runs a query inside a Go program. One goroutine inserts login attempts as structs, and another
// reads an alert, as a struct too, as soon as an address has failed too often in a minute.
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/streamsql/streamsql"
)

type attempt struct {
	At      time.Time
	Address string
	OK      bool `sql:"succeeded"`
}

type alert struct {
	At      time.Time
	Address string
}

const schema = `CREATE STREAM attempt (at TIMESTAMP, address TEXT, succeeded BOOLEAN) ORDER BY at`

// ISTREAM gives an address when it enters the result, and so not again for each further failure.
const suspects = `
	SELECT ISTREAM(CURRENT_TIME AS at, address)
	FROM attempt [RANGE $1]
	WHERE NOT succeeded
	GROUP BY address
	HAVING count(*) >= $2`

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	engine, err := streamsql.Open(streamsql.Options{})
	if err != nil {
		return err
	}
	defer engine.Close()
	if err := engine.Exec(ctx, schema); err != nil {
		return err
	}
	attempts, err := engine.Stream(ctx, "attempt")
	if err != nil {
		return err
	}
	// A stream keeps no rows, so the query starts first.
	query, err := engine.Query(ctx, suspects, time.Minute, 3)
	if err != nil {
		return err
	}

	fed := make(chan error, 1)
	go func() { fed <- feed(ctx, attempts) }()
	for a, err := range streamsql.Structs[alert](query) {
		if err != nil {
			return err
		}
		fmt.Println(a.At.Format(time.TimeOnly), "block", a.Address)
	}
	fmt.Println(query.Status().Stats.Read, "attempts seen")
	return <-fed
}

// feed stands in for a server's handlers. Closing the stream ends the query.
func feed(ctx context.Context, attempts *streamsql.Stream) error {
	defer attempts.Close()
	at := func(second int) time.Time { return time.Date(2026, 3, 2, 9, 0, second, 0, time.UTC) }
	for _, a := range []attempt{
		{at(0), "192.0.2.7", false},
		{at(5), "192.0.2.9", false},
		{at(10), "192.0.2.7", false},
		{at(12), "192.0.2.9", true},
		{at(20), "192.0.2.7", false},
		{at(25), "192.0.2.7", false},
		{at(70), "192.0.2.9", false},
		{at(75), "192.0.2.9", false},
		{at(80), "192.0.2.9", false},
	} {
		if err := attempts.InsertStructs(ctx, a); err != nil {
			return err
		}
	}
	return nil
}
