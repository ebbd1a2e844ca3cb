package plan

import (
	"fmt"
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/expr/aggregate"
)

// Distributed is a script's queries cut into stages, for many machines. Its nodes are its own.
type Distributed struct {
	Stages []*Stage // each after those that send to it
	Links  []*Link
	Owners map[*Node]*Query
}

// Stage is operators that run together. One with a Source runs once for each part of that, and may be
// restarted between any two rows. Any other runs once for each of its key groups, and keeps state.
type Stage struct {
	Number int // its place among the Stages
	Clock  Clock
	Live   bool // its input never ends
	Tables bool // it reads global tables

	Source *Stream
	Split  bool    // it has many key groups, and not just one
	Key    Columns // of its first Exchange
	Result *Query  // if set, it has no operators, and gives this query's rows to the host

	Nodes    []*Node // each after its inputs
	Receives []*Link
	Sends    []*Link
	Writes   []Write
}

// Write says that a stage writes the rows of some of its nodes to the script's Sink-th sink.
type Write struct {
	Sink    int
	Name    string
	Queries []*Query
	Roots   []*Node
}

// Link takes the rows of one input of an Exchange to that.
type Link struct {
	Number   int // its place among the Links
	From, To *Stage
	Exchange *Node
	Input    int
	Tagged   bool // the origins of its rows are tags, from a Numbered exchange
}

// Rows returns the node of the sending stage that gives the link's rows.
func (l *Link) Rows() *Node { return l.Exchange.Inputs[l.Input] }

// Exchange gives the rows of its inputs, which run in other stages and have the same columns. Rows that
// agree on Key go to one key group; with no Key, those from one sender do. Within an instant they are in
// the order of their input, their tag, their sender and their sending.
type Exchange struct {
	noExprs
	Key      Columns
	Numbered bool  // each row gets a tag, which tells its place in that order
	From     []int // the stage of each input
	Single   bool  // there is only one sender
}

func (o *Exchange) derive(n *Node) {
	if o.Single {
		return
	}
	n.Keyed = false
	for _, input := range n.Inputs {
		n.Arrival, n.Bounded = n.Arrival && input.Arrival, n.Bounded && input.Bounded
		if input.Removal != aggregate.Never { // Rows from several senders do not leave in order.
			n.changes()
		}
	}
}

func (o *Exchange) describe(p *printer, _ *Node) string {
	text := "Exchange from stage " + list(slices.Compact(slices.Clone(o.From)), func(stage int) string { return fmt.Sprint(stage + 1) })
	if text += clause(" by ", p.columns(o.Key)); o.Numbered {
		text += ", with each row's place in the order"
	}
	return text
}

// prune has nothing to do, since this operator is made after the last pruning.
func (*Exchange) prune(n *Node, _ Columns) *Node { return n }

func (*Exchange) retention(*Node) retention { return retention{} }

func (o *Exchange) partitioning(*Node) Partitioning { return Partitioning{Key: o.Key} }

func (*Exchange) lineage(*Node) Lineage { return Lineage{} }

// Replay turns the records of a changelog, with the fields that the script uses, into its changes.
type Replay struct {
	noExprs
	Stream *Stream
}

func (*Replay) derive(n *Node) { n.changes() }

func (o *Replay) describe(*printer, *Node) string { return "Replay " + o.Stream.Name }

// prune has nothing to do, since this operator is made after the last pruning.
func (*Replay) prune(n *Node, _ Columns) *Node { return n }

func (*Replay) retention(*Node) retention { return retention{kept: "the relation's rows", grows: true} }

func (*Replay) partitioning(*Node) Partitioning { return Partitioning{} }

func (*Replay) lineage(*Node) Lineage { return Lineage{} }

// Explain describes the stages.
func (d *Distributed) Explain() string {
	x := &explainer{shown: map[*Node]bool{}}
	for _, stage := range d.Stages {
		x.paragraph()
		x.clock = stage.Clock
		x.line("", "STAGE %d: %s", stage.Number+1, x.placement(stage))
		for _, link := range stage.Sends {
			x.line("  ", "to stage %d:", link.To.Number+1)
			x.tree("    ", link.Rows())
		}
		for _, write := range stage.Writes {
			x.line("  ", "to %s:", diag.Quote(write.Name))
			for _, root := range write.Roots {
				x.tree("    ", root)
			}
		}
	}
	return x.text.String()
}

func (x *explainer) placement(stage *Stage) (text string) {
	switch x.uses = nil; {
	case stage.Source != nil:
		text = "reads " + stage.Source.Name
	case stage.Result != nil:
		text = "the rows of the query at " + stage.Result.Source.Position().Place()
	case len(stage.Key) > 0:
		text = "keyed by " + x.columns(stage.Key)
	case stage.Split:
		text = "keyed by sender"
	default:
		text = "on one key"
	}
	if stage.Tables {
		text += ", with the tables as a side input"
	}
	return text
}
