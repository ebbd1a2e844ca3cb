// Command streamsql-beam runs streamsql scripts on Apache Beam. The same binary is the job's worker.
package main

import (
	"os"
	_ "time/tzdata" // Time zones mean the same on every worker.

	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/runners/dataflow"
	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/runners/flink"

	"github.com/streamsql/streamsql/beam/internal/command"
)

func main() { os.Exit(command.Main()) }
