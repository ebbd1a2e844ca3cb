package sqlbeam_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners/prism"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/testing/passert"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/transforms/stats"

	"github.com/streamsql/streamsql"
	sqlbeam "github.com/streamsql/streamsql/beam"
)

type sale struct {
	At    time.Time
	Item  *string
	Price float64
}

type change struct {
	Op    string `sql:"_op"`
	Sales int
}

func spellSale(at beam.EventTime, s sale) string {
	item := "NULL"
	if s.Item != nil {
		item = *s.Item
	}
	return fmt.Sprint(at.ToTime().UTC().Format("05.000 "), s.At.UTC().Format("05.000000 "), item, " ", s.Price)
}

func spellChange(c change) string { return fmt.Sprint(c.Op, c.Sales) }

func one(sale) int { return 1 }

func init() {
	register.Function2x1(spellSale)
	register.Function1x1(spellChange)
	register.Function1x1(one)
}

var sales = streamsql.Text("sales", `
	CREATE STREAM sale (at TIMESTAMP, item TEXT, price DOUBLE) ORDER BY at;
	INSERT INTO sale VALUES ('2026-01-01 10:00:05.250750', 'lamp', 20), ('2026-01-01 10:00:05.250750', 'lamp', 20), ('2026-01-01 10:00:40', NULL, 1.5);
	SELECT * FROM sale;
	SELECT count(*) AS sales FROM sale`)

func TestRowsAreElementsOfAPipeline(t *testing.T) {
	pipeline, s := beam.NewPipelineWithRoot()
	results, err := sqlbeam.Transform(t.Context(), s, sqlbeam.Options{}, sales)
	check(t, err)
	if results.Len() != 2 {
		t.Fatalf("got %d results, want 2", results.Len())
	}
	rows, err := sqlbeam.Rows[sale](results, 0)
	check(t, err)
	changes, err := sqlbeam.Rows[change](results, 1)
	check(t, err)
	// The shuffle makes Beam encode the structs.
	passert.Equals(s, beam.ParDo(s, spellSale, beam.Reshuffle(s, rows)), "05.250 05.250750 lamp 20", "05.250 05.250750 lamp 20", "40.000 40.000000 NULL 1.5")
	passert.Equals(s, beam.ParDo(s, spellChange, changes), "+2", "-2", "+3")
	counts := stats.Sum(s, beam.WindowInto(s, window.NewFixedWindows(30*time.Second), beam.ParDo(s, one, rows)))
	passert.Equals(s, beam.WindowInto(s, window.NewGlobalWindows(), counts), 2, 1)
	_, err = prism.Execute(deadline(t), pipeline)
	check(t, err)
}

func TestRowsMustFitTheirStruct(t *testing.T) {
	pipeline, s := beam.NewPipelineWithRoot()
	results, err := sqlbeam.Transform(t.Context(), s, sqlbeam.Options{}, sales)
	check(t, err)
	_, err = sqlbeam.Rows[sale](results, 2)
	wantError(t, err, "there is no query 2")
	_, err = sqlbeam.Rows[int](results, 0)
	wantError(t, err, "use a struct")
	_, err = sqlbeam.Rows[struct{ At, Item, Price any }](results, 0)
	wantError(t, err, "is an interface")
	_, err = sqlbeam.Rows[change](results, 0)
	wantError(t, err, "at")
	_, err = sqlbeam.Rows[saleOfSomething](results, 0)
	check(t, err)
	_, err = prism.Execute(deadline(t), pipeline)
	wantError(t, err, "NULL")
}

type saleOfSomething struct {
	At    time.Time
	Item  string
	Price float64
}

func TestTheManualQuotesItsGoFromTheExample(t *testing.T) {
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	quotes := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(readFile(t, "../docs/beam.md"), -1)
	if len(quotes) == 0 {
		t.Error("the page has no Go")
	}
	for _, quote := range quotes {
		if !strings.Contains(words(readFile(t, "example_test.go")), words(quote[1])) {
			t.Errorf("the example does not have\n%s", quote[1])
		}
	}
}
