package sqlbeam_test

import (
	"context"
	"fmt"
	"log"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/runners/prism"

	"github.com/streamsql/streamsql"
	sqlbeam "github.com/streamsql/streamsql/beam"
)

type Takings struct {
	Item  string
	Total int
}

func show(at beam.EventTime, row Takings) { fmt.Println(at.ToTime().Unix(), row.Item, row.Total) }

func init() { register.Function2x0(show) }

func ExampleTransform() {
	// A main function calls flag.Parse and beam.Init here.
	ctx := context.Background()
	pipeline, scope := beam.NewPipelineWithRoot()
	results, err := sqlbeam.Transform(ctx, scope, sqlbeam.Options{}, streamsql.Text("takings", `
		CREATE STREAM sale (at INT, item TEXT, price INT) ORDER BY at;
		INSERT INTO sale VALUES (5, 'lamp', 20), (40, 'desk', 150), (55, 'lamp', 25), (70, 'lamp', 22);
		SELECT item, sum(price) AS total FROM sale [TUMBLE 60] GROUP BY item`))
	if err != nil {
		log.Fatal(err)
	}
	rows, err := sqlbeam.Rows[Takings](results, 0)
	if err != nil {
		log.Fatal(err)
	}
	beam.ParDo0(scope, show, rows)
	if _, err := beam.Run(ctx, "prism", pipeline); err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// 60 desk 150
	// 60 lamp 45
	// 120 lamp 22
}
