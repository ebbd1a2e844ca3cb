package kafka

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

const offsetKind = "offset"

// topicIdentity tells a topic from any other, even one that had its name.
type topicIdentity struct {
	name string
	id   string // empty if the brokers are too old to give one
}

func (t topicIdentity) mayBe(other topicIdentity) bool {
	return t.name == other.name && (t.id == other.id || t.id == "" || other.id == "")
}

// noEpoch is the leader epoch of a place that no message has been read before.
const noEpoch = -1

// place is where the reading of a partition goes on.
type place struct {
	offset int64 // of the next message
	// epoch is the leader epoch of the message before. If the log has been cut short and has grown again, the same
	// offset is in a later one.
	epoch   int32
	history string // of the chunk before
}

func (t topicIdentity) position(at place) string {
	return connector.Position(offsetKind, func(w *checkpoint.Writer) {
		w.Text(t.name).Text(t.id).Int(at.offset).Text(at.history).Int(int64(at.epoch))
	})
}

// bookmark is a place, with the topic that it is in.
type bookmark struct {
	topic topicIdentity
	place
}

// readMarks returns the furthest bookmark of each partition that has one.
func readMarks(e connector.Endpoint, marks []connector.Mark) (map[int32]bookmark, error) {
	bookmarks := map[int32]bookmark{}
	for _, mark := range marks {
		var b bookmark
		err := connector.ReadPosition(e, mark.Position, offsetKind, func(r *checkpoint.Reader) {
			b = bookmark{topicIdentity{r.Text(), r.Text()}, place{offset: connector.ReadCount(r), epoch: noEpoch}}
			if r.More() {
				b.history = r.Text()
			}
			if r.More() {
				b.epoch = int32(r.Int())
			}
		})
		if err != nil {
			return nil, err
		}
		if number := int32(mark.Number); b.offset >= bookmarks[number].offset {
			bookmarks[number] = b
		}
	}
	return bookmarks, nil
}

// extent is what a topic holds when a source is opened.
type extent struct {
	topic      topicIdentity
	first, end map[int32]int64 // by partition
	epochEnds  map[int32]int64 // likewise, for the epochs of the bookmarks
}

func (x *extent) ask(ctx context.Context, c *client, bookmarks map[int32]bookmark) (err error) {
	var numbers []int32
	if x.topic, numbers, err = c.partitions(ctx); err != nil {
		return err
	}
	if x.first, err = c.offsets(ctx, numbers, earliest, readCommitted); err != nil {
		return err
	}
	if x.end, err = c.offsets(ctx, numbers, latest, readCommitted); err != nil {
		return err
	}
	epochs := map[int32]int32{}
	for _, number := range numbers {
		if b, marked := bookmarks[number]; marked && b.epoch >= 0 {
			epochs[number] = b.epoch
		}
	}
	x.epochEnds, err = c.epochEnds(ctx, epochs)
	return err
}

// placesAt returns places that nothing has been read before.
func placesAt(offsets map[int32]int64) map[int32]place {
	places := map[int32]place{}
	for number, offset := range offsets {
		places[number] = place{offset: offset, epoch: noEpoch}
	}
	return places
}

// resume returns where each partition goes on. One without a bookmark is new, so all of it is wanted.
func (x *extent) resume(e connector.Endpoint, bookmarks map[int32]bookmark) (map[int32]place, error) {
	starts := placesAt(x.first)
	for _, number := range slices.Sorted(maps.Keys(bookmarks)) {
		b, cause := bookmarks[number], ""
		end, exists := x.end[number]
		switch epochEnd, known := x.epochEnds[number]; {
		case !exists || !b.topic.mayBe(x.topic):
			return nil, connector.CannotResume(e, e.URI, "it is not the topic that the checkpoint was reading, "+diag.Quote(b.topic.name)+", or it has been made anew", "name that topic")
		case b.offset > end:
			cause = fmt.Sprintf("its partition %d ends at offset %d, but the checkpoint had reached %d", number, end, b.offset)
		case b.offset < x.first[number]:
			cause = fmt.Sprintf("the broker has deleted the messages from offset %d to %d of its partition %d, which were not read", b.offset, x.first[number]-1, number)
		case known && b.offset > epochEnd:
			cause = fmt.Sprintf("its partition %d has been cut back to offset %d and written again, but the checkpoint had reached %d", number, epochEnd, b.offset)
		}
		if cause != "" {
			return nil, connector.CannotResume(e, e.URI, cause, "restore the topic")
		}
		starts[number] = b.place
	}
	return starts, nil
}
