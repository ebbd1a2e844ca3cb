package schemes

import (
	"runtime"
	"testing"

	"github.com/streamsql/streamsql/internal/connector"
)

// catchUp reads that many records, and checks that the partition is behind until it has given the last.
func catchUp(t *testing.T, p connector.Partition, records int) {
	t.Helper()
	for records > 0 {
		if !p.Behind() {
			t.Fatalf("it is not behind with %d records to come", records)
		}
		chunk, err := p.Next(t.Context())
		check(t, err)
		records -= len(chunk.Lines) + len(chunk.Bad)
	}
	if p.Behind() {
		t.Fatal("it is behind after its last record")
	}
}

func TestFollowedFileIsBehindUntilItsLastRecord(t *testing.T) {
	text, want := manyNotes("", 30_000)
	for name, content := range map[string]string{"plain": text + "7,unfin", "packed": gzipped(text + "7,unfin")} {
		bubble(t, name, func(t *testing.T) {
			dir := folderWith(t, map[string]string{"a": content})
			p := acceptOne(t, following(t, sourceEndpoint(dir, "a", "follow=true")))
			catchUp(t, p, len(want))
			if drain(t, untilIdle{p}); p.Behind() {
				t.Error("it is behind while it waits")
			}
		})
	}
}

func TestConnectionIsBehindUntilItsLastRecord(t *testing.T) {
	source := listenOn(t, "tcp://:0")
	client := source.dial(t, "")
	p := acceptOne(t, source)
	catchUp(t, p, 0)
	for range 200 {
		say(t, client, "1,a\n2,b\n")
		for !p.Behind() { // The system may still be passing the bytes on.
			runtime.Gosched()
		}
		catchUp(t, p, 2)
	}
	say(t, client, "3,c\n4,unfin")
	expect(t, p, source.address+"#1:401 3 c")
	catchUp(t, p, 0)
}
