package plan

import "fmt"

// Ranking is a ranking function.
type Ranking uint8

// The ranking functions.
const (
	RowNumber Ranking = iota
	RankWithGaps
	DenseRank
)

func (r Ranking) String() string { return [...]string{"row_number", "rank", "dense_rank"}[r] }

// NoLimit is the Limit of a Rank that keeps every row.
const NoLimit = Forever

// Rank ranks the rows of each partition, and keeps those ranked at most Limit.
type Rank struct {
	noExprs
	Ranking   Ranking
	Partition Columns
	Order     Order
	Limit     int64
	Result    *Column // nil if only the limit matters
	AtEnd     bool    // see endsOnly
}

func (o *Rank) derive(n *Node) {
	n.Columns = n.Columns.With(o.Result)
	n.changes()
	n.endsOnly(o.AtEnd)
	n.Bounded = n.Bounded || o.Limit != NoLimit && len(o.Partition) == 0
}

func (o *Rank) describe(p *printer, _ *Node) string {
	text := "Rank " + o.Ranking.String()
	if o.Result != nil {
		text = p.named(text, o.Result)
	}
	if o.Limit != NoLimit {
		text += fmt.Sprint(" <= ", o.Limit)
	}
	return text + clause(" for each ", p.columns(o.Partition)) + clause(" by ", p.order(o.Order)) + atEnd(o.AtEnd)
}

func (o *Rank) prune(n *Node, need Columns) *Node {
	pruned, others := *o, need.Without(Columns{o.Result})
	if pruned.Result = o.Result.ifAmong(need); pruned.Result == nil && o.Limit == NoLimit {
		return n.Input().atLeast(need)
	}
	// Once rows agree on all that is needed, further keys cannot change what row_number gives.
	for o.Ranking == RowNumber && !n.Timeless && len(pruned.Order) > 0 {
		shorter := pruned.Order[:len(pruned.Order)-1]
		if !o.Partition.With(shorter.Columns()...).Covers(others) {
			break
		}
		pruned.Order = shorter
	}
	return n.reading(&pruned, need.With(o.Partition...).With(pruned.Order.Columns()...))
}

func (o *Rank) retention(n *Node) retention {
	r := keepsInput("rank", n)
	r.bears = anyOrder
	if n.Input().InsertOnly() && o.Limit != NoLimit {
		r.kept, r.grows = fmt.Sprint("the first ", o.Limit, forEach(o.Partition)), !n.Bounded
	}
	return r
}

func (o *Rank) partitioning(*Node) Partitioning { return Partitioning{Key: o.Partition, Sharded: true} }

func (*Rank) lineage(*Node) Lineage { return Lineage{Times: RevisedTimes} }
