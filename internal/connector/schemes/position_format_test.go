package schemes

import (
	"fmt"
	"os"
	"testing"

	"github.com/streamsql/streamsql/internal/connector"
)

// Positions like these are in users' checkpoints, so every release must resume from these very bytes.
func TestStoredPositionsAreStillRead(t *testing.T) {
	const (
		file      = "\x01file\x00\x01\x01b.json\x00\x01\x19\x15\x1c3$\xba\xd5\x1c3$\xba\xd5\x19\x15\x19\x02\x19\x01\x18\x1c\xaak(\xfa"
		followed  = "\x01followed\x00\x01\x01\x00\x01\x19\v\x1c\x0e\x9a\x84\xa4\x1c\x0e\x9a\x84\xa4\x19\v\x19\x03\x18\x18\x18\x18"
		following = "\x01following\x00\x01\x19\x01\x01\x00\x01\x19\v\x1c\x0e\x9a\x84\xa4\x1c\x0e\x9a\x84\xa4\x19\v\x19\x03\x18\x18\x18\x18\x01\x00\x01\x01\x00\x01\x01\x00\x01\x19\x01\x19\x06\x1crE\xf6\xa7\x18"
		nexmark   = "\x01nexmark\x00\x01\x01nexmark:bid?events=100\x00\x01\x19\x5b"
		written   = "\x01written\x00\x01\x19\r\x1c\nP\xec\x1b\x1c\nP\xec\x1b"
		sent      = "\x01sent\x00\x01"
	)
	dir := folderWith(t, map[string]string{
		"a.csv": "1,x\n", "b.json": `[{"n":2,"note":"y"},` + "\n" + `{"n":3,"note":"z"}]`, "log": "note;n\nx;1\ny;2\n", "out": "id,note\n0,\"\"\ntorn",
	})
	records, err := readSome(t, sourceEndpoint(dir, "*.*"), noteSchema(), connector.Settings{}, &[]connector.Mark{{Position: file}}, -1)
	if fmt.Sprint(records) != "[[b.json:2 3 z]]" || err != nil {
		t.Errorf("files: got %v, %v", records, err)
	}

	change(t, dir, "log.1 = 0,old\n")
	for kind, position := range map[string]string{"followed": followed, "following": following} {
		bubble(t, kind, func(t *testing.T) {
			run := followedRun{t: t, e: sourceEndpoint(dir, "log", "follow=true"), marks: map[string]string{"": position}}
			run.start()
			defer run.stop()
			if got := run.read(-1); fmt.Sprint(got) != "[log:3 2 y]" {
				t.Errorf("got %v", got)
			}
		})
	}

	bids := noteSchema()
	bids.Fields[0].Name, bids.Fields[1].Name = "price", "channel"
	records, err = readSome(t, connector.Endpoint{URI: "nexmark:bid?events=100"}, bids, connector.Settings{}, &[]connector.Mark{{Position: nexmark}}, -1)
	if check(t, err); len(records[0]) != 1 {
		t.Errorf("nexmark: got %v, want the last of 92 bids", records)
	}

	out := sinkEndpoint(dir, "out")
	sink, err := openDurable(t, out, written, nil)
	check(t, err)
	check(t, sink.Close())
	if got, err := os.ReadFile(With().Sink(out).Path); string(got) != "id,note\n0,\"\"\n" {
		t.Errorf("sink: got %q, %v", got, err)
	}
	check(t, With().Sink(connector.Endpoint{URI: "-"}).CheckResume(sent, connector.Finite))
}
