package streamsql_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/streamsql/streamsql"
)

func Example() {
	script := streamsql.Text("hot.sql", `
		CREATE STREAM reading (at INT, room TEXT, celsius INT) ORDER BY at SOURCE '-';
		SELECT window_end, room, max(celsius) AS warmest FROM reading [TUMBLE 1 MINUTE] GROUP BY room;`)
	readings := strings.NewReader("10,attic,24\n20,cellar,11\n50,attic,27\n70,attic,26\n")

	stats, err := streamsql.Run(context.Background(), streamsql.Options{Stdin: readings, Stdout: os.Stdout}, script)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(stats.Read, "rows in,", stats.Written, "out")
	// Output:
	// window_end,room,warmest
	// 60,attic,27
	// 60,cellar,11
	// 120,attic,26
	// 4 rows in, 3 out
}
