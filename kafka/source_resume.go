package kafka

import (
	"context"
	"fmt"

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

// position returns the position of a partition whose next message has the given offset, with the History
// of the chunk before that.
func (t topicIdentity) position(offset int64, history string) string {
	return connector.Position(offsetKind, func(w *checkpoint.Writer) {
		if w.Text(t.name).Text(t.id).Int(offset); history != "" {
			w.Text(history)
		}
	})
}

// extent is what a topic holds when a source is opened.
type extent struct {
	topic      topicIdentity
	first, end map[int32]int64  // by partition
	histories  map[int32]string // likewise; resume sets them
}

func (x *extent) ask(ctx context.Context, c *client) (err error) {
	var numbers []int32
	if x.topic, numbers, err = c.partitions(ctx); err != nil {
		return err
	}
	if x.first, err = c.offsets(ctx, numbers, earliest); err != nil {
		return err
	}
	x.end, err = c.offsets(ctx, numbers, latest)
	return err
}

// resume returns where each partition goes on. One without a mark is new, so all of it is wanted.
func (x *extent) resume(e connector.Endpoint, marks []connector.Mark) (map[int32]int64, error) {
	starts := map[int32]int64{}
	x.histories = map[int32]string{}
	for _, mark := range marks {
		var topic topicIdentity
		var offset int64
		err := connector.ReadPosition(e, mark.Position, offsetKind, func(r *checkpoint.Reader) {
			if topic, offset = (topicIdentity{r.Text(), r.Text()}), connector.ReadCount(r); r.More() {
				x.histories[int32(mark.Number)] = r.Text()
			}
		})
		if err != nil {
			return nil, err
		}
		number := int32(mark.Number)
		if end, exists := x.end[number]; !exists || !topic.mayBe(x.topic) {
			return nil, connector.CannotResume(e, e.URI, "it is not the topic that the checkpoint was reading, "+diag.Quote(topic.name)+", or it has been made anew", "name that topic")
		} else if offset > end {
			cause := fmt.Sprintf("its partition %d ends at offset %d, but the checkpoint had reached %d", number, end, offset)
			return nil, connector.CannotResume(e, e.URI, cause, "restore the topic")
		}
		starts[number] = max(starts[number], offset)
	}
	for number, first := range x.first {
		if offset, marked := starts[number]; !marked {
			starts[number] = first
		} else if offset < first {
			cause := fmt.Sprintf("the broker has deleted the messages from offset %d to %d of its partition %d, which were not read", offset, first-1, number)
			return nil, connector.CannotResume(e, e.URI, cause, "restore the topic")
		}
	}
	return starts, nil
}
