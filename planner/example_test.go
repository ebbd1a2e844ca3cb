package planner_test

import (
	"fmt"
	"log"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/parser"
	"github.com/streamsql/streamsql/planner"
)

// Build checks a script without reading any data.
func ExampleBuild() {
	for _, query := range []string{"SELECT max(price) FROM bid [TUMBLE 10]", "SELECT max(prise) FROM bid [TUMBLE 10]"} {
		text := "STREAM bid (at INT, price INT) ORDER BY at SOURCE 'bid.csv';\n" + query
		statements, err := parser.Parse(parser.Script{Name: "top.sql", Text: text}, parser.Limits{})
		if err != nil {
			log.Fatal(err)
		}
		if plan, err := planner.Build(catalog.New(), statements, planner.Options{}); err != nil {
			fmt.Println(err)
		} else {
			fmt.Println("planned, with", len(plan.Warnings()), "warnings")
		}
	}
	// Output:
	// planned, with 0 warnings
	// top.sql:2:12: unknown column prise
	//   SELECT max(prise) FROM bid [TUMBLE 10]
	//              ^
	// hint: did you mean price?
}
