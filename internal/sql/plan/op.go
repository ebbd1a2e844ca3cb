package plan

import "slices"

// Op is an operator with its settings. Its methods are all that the planner, the workers and a
// checkpoint must know of it. None has a default: an operator that has nothing to say embeds
// noExprs or onTables, or returns a zero value, in its own declaration.
type Op interface {
	// derive sets the node's columns, and corrects the properties it inherits from its first input.
	derive(n *Node)
	// describe returns the operator's name and all of its settings. Equal text means equal work.
	// Checkpoints hold a hash of the exact text, so only that for people may be reworded.
	describe(p *printer, n *Node) string
	// mapExprs returns the operator with f applied to each of its expressions.
	mapExprs(f func(*Expr) *Expr) Op
	// prune returns a plan that gives n's rows with at least the needed columns, all of which n has.
	prune(n *Node, need Columns) *Node

	// These are asked only of a node that is not Timeless.
	retention(n *Node) retention
	partitioning(n *Node) Partitioning
	lineage(n *Node) Lineage
}

// noExprs is part of an operator that only names columns of its input.
type noExprs struct{}

func (noExprs) mapExprs(func(*Expr) *Expr) Op { return nil }

// onTables is part of an operator that is always Timeless.
type onTables struct{}

func (onTables) retention(*Node) retention       { return retention{} }
func (onTables) partitioning(*Node) Partitioning { return Partitioning{} }
func (onTables) lineage(*Node) Lineage           { return Lineage{} }

// retention is what an operator holds between instants, and until when.
type retention struct {
	kind       string // see StateKind
	kept       string // see State
	grows      bool
	unsaveable []BuiltIn

	waitsForTime, waitsForEnd bool
	waitsForGap               bool // it gives a result when no row has come for some time

	bears disorder
	grid  *Grid // with withinPanes
}

// keepsInput is the retention of an operator that holds each row for as long as its first input does.
func keepsInput(kind string, n *Node) retention {
	return retention{kind: kind, kept: "its input's rows", grows: !n.Input().Bounded}
}

func (n *Node) retention() retention {
	if n.Timeless {
		return retention{}
	}
	return n.Op.retention(n)
}

// State says what n's operator keeps between instants, if anything, and whether that stays bounded
// however long the input runs. A window's rows count as bounded, and the number of keys does not.
func (n *Node) State() (kept string, bounded bool) {
	r := n.retention()
	return r.kept, !r.grows
}

// StateKind returns the name that the layout of n's state has in a checkpoint, or "" if its operator saves none.
// Every later release must read these names.
func (n *Node) StateKind() string { return n.retention().kind }

// Unsaveable returns the calls of n's operator whose state no checkpoint can hold.
func (n *Node) Unsaveable() []BuiltIn { return n.retention().unsaveable }

// WaitsForTime reports whether n has results that come from the mere passing of time.
func (n *Node) WaitsForTime() bool { return n.retention().waitsForTime }

// WaitsForEnd reports whether n has results that come only when its input ends.
func (n *Node) WaitsForEnd() bool { return n.retention().waitsForEnd }

// Partitioning says how an operator's input may be divided among instances of it, be they the shards of
// one process or the key groups of many. The zero Partitioning sends all rows to one instance.
type Partitioning struct {
	Placement Placement
	Key       Columns   // of the only input; any part of it will do as well
	Pairs     []JoinKey // in place of Key, for two inputs
	Order     OrderNeed

	Sharded   bool // its work repays a goroutine for each shard, and its saved rows can be dealt out by the key
	Sequenced bool // its results are in the order of the rows that caused them, so a merge must restore that
	AtEnd     bool // some of its rows have the instant at which the whole input ends
	// It is better run in the stage of the operator that reads it: because it gives more changes than
	// it takes, or because only that one knows whether its order matters.
	Deferred bool
}

// Placement says which rows must meet in one instance of an operator.
type Placement uint8

// The placements.
const (
	ByKey     Placement = iota // those that agree on the key; with no key, all
	Together                   // all, of every input
	Anywhere                   // none, since a later operator merges the results
	Stateless                  // none, since it takes each row by itself
)

// OrderNeed says whether the rows that meet must be in their order of arrival.
type OrderNeed uint8

// The needs.
const (
	IgnoresOrder OrderNeed = iota
	KeepsOrder             // only if its own output is wanted so
	NeedsOrder
)

var rowByRow = Partitioning{Placement: Stateless, Order: KeepsOrder}

// Partitioning returns how the input of n, which is not Timeless, may be divided.
func (n *Node) Partitioning() Partitioning {
	p := n.Op.partitioning(n)
	if slices.ContainsFunc(n.routines, (*Routine).SeesOtherGroups) {
		p.Key = nil
	}
	return p
}

// KeyColumns returns for each input the part of the key that needs no computing, or nil if there is none.
func (p Partitioning) KeyColumns() []Columns {
	if len(p.Key) > 0 {
		return []Columns{p.Key}
	}
	var left, right Columns
	for _, pair := range p.Pairs {
		if pair.Sides[0].Op == Ref && pair.Sides[1].Op == Ref {
			left, right = append(left, pair.Sides[0].Column), append(right, pair.Sides[1].Column)
		}
	}
	if left == nil {
		return nil
	}
	return []Columns{left, right}
}

// Lineage says how an operator's rows come from those of its inputs. By it the binder finds the windows
// of a relation, and the columns that tell the time.
type Lineage struct {
	Begins bool // it is an input of a relation in the language's sense, whatever windows lie below it
	Passes bool // each row comes from one row of its first input, at that one's instant
	Times  Times
}

// Times says what still holds of a time that an operator passes on from its first input.
type Times uint8

// What may hold. The binder itself follows the columns of an operator that renames them or adds a time.
const (
	UnknownTimes Times = iota
	SameTimes          // all that did
	RevisedTimes       // all, except that a row may also be inserted at other instants than its input's was
	LaterTimes         // only that it is a time
)

// Lineage returns how the rows of n, which is not Timeless, come from those of its inputs.
func (n *Node) Lineage() Lineage { return n.Op.lineage(n) }
