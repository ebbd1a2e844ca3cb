package streamsql

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/host/govalue"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
	"github.com/streamsql/streamsql/parser"
)

// generics keeps a generic plan for each of the short statements that sessions repeat, since planning one takes many times as
// long as running it. All are forgotten when the catalog changes, or when there are too many.
type generics struct {
	sync.Mutex
	names *schema.Catalog
	plans map[genericKey]*genericPlan
	bytes int // of their texts
}

type genericKey struct{ text, types string }

type genericPlan struct {
	job.Generic // nil if there can be none
	planning    sync.Once
}

const longestGeneric, mostGenericBytes = 16 << 10, 256 << 10

// find returns nil the first time that it is given a key.
func (g *generics) find(names *schema.Catalog, key genericKey) *genericPlan {
	g.Lock()
	defer g.Unlock()
	if g.names != names || g.bytes > mostGenericBytes {
		g.names, g.plans, g.bytes = names, map[genericKey]*genericPlan{}, 0
	}
	found := g.plans[key]
	if found == nil {
		g.plans[key], g.bytes = new(genericPlan), g.bytes+len(key.text)
	}
	return found
}

// forget lets go of what the plans refer to.
func (g *generics) forget() {
	g.Lock()
	defer g.Unlock()
	g.names, g.plans = nil, nil
}

// runGeneric is Run by way of a generic plan. It does nothing unless that serves.
func (s *Session) runGeneric(ctx context.Context, sql string, args []any, result *Result) (isDone bool, _ error) {
	e := s.engine
	if e.inner == nil || e.options.Unoptimized || s.state == Aborted || len(sql) > min(longestGeneric, e.options.maxScriptSize()) {
		return false, nil
	}
	template, ok := s.templateOf(sql, args)
	key, given, values := []byte(nil), make([]types.Type, len(template.Args)), make([]types.Value, len(template.Args))
	for i := 0; ok && i < len(values); i++ {
		var err error
		given[i], values[i], err = govalue.Constant(template.Args[i])
		key, ok = append(key, byte(given[i].Kind), byte(given[i].Scale)), err == nil && !given[i].IsNested()
	}
	if !ok {
		return false, nil
	}
	names := e.inner.Names()
	found := e.generics.find(names, genericKey{template.Text, string(key)})
	if found == nil {
		return false, nil
	}
	found.planning.Do(func() { found.Generic = e.planGeneric(ctx, names, template, given) })
	if found.Generic == nil || s.checkAllowed(nil, !found.Writes()) != nil {
		return false, nil
	}
	read, w, ok := found.Run(ctx, values)
	switch {
	case !ok:
		return false, nil
	case read != nil:
		result.Kind, result.Query = "SELECT", newQuery(read)
		return true, nil
	}
	result.Kind = "INSERT"
	return true, s.write(ctx, w, "", result)
}

// templateOf remembers those of a few statements that have parameters, and so are likely to come again as they are.
func (s *Session) templateOf(sql string, args []any) (parser.Template, bool) {
	const most = 16
	if known, ok := s.templates[sql]; ok && known.given == len(args) {
		return parser.Template{Text: known.Text, Args: slices.Concat(args, known.Args), Uses: known.Uses}, true
	}
	template, ok := parser.TemplateOf(sql, args)
	if ok && len(args) > 0 {
		if s.templates == nil || len(s.templates) == most {
			s.templates = map[string]knownTemplate{}
		}
		s.templates[sql] = knownTemplate{parser.Template{Text: template.Text, Args: slices.Clone(template.Args[len(args):]), Uses: template.Uses}, len(args)}
	}
	return template, ok
}

// knownTemplate has only the values that were taken out of its text.
type knownTemplate struct {
	parser.Template
	given int
}

// planGeneric returns nil for a statement that has a fault, or reads a file, or whose plan may depend on some value.
func (e *Engine) planGeneric(ctx context.Context, names *schema.Catalog, template parser.Template, given []types.Type) (generic job.Generic) {
	defer diag.Contain(new(error))
	script := Text(clientsScript, template.Text)
	script.rights = new(diag.Rights)
	r, err := e.newRequest(parameters{unbound: true}, script)
	if err != nil || len(r.statements) != 1 || !slices.Contains([]string{"SELECT", "INSERT"}, ast.FirstWords(r.statements[0])) {
		return nil
	}
	planned := names.Clone()
	planned.Generic = given
	_ = r.planning(ctx, r.statements, false)(planned, func(script *job.Script) error {
		if usesAll(script.Script, template) && !slices.ContainsFunc(script.Setup, namesParameter) {
			generic = e.inner.Generic(names, script.Script, given)
		}
		return nil
	})
	return generic
}

// usesAll reports whether a plan has a variable for each use of a parameter, and for each value.
func usesAll(script *plan.Script, template parser.Template) bool {
	places, numbers := map[diag.Pos]bool{}, map[int]bool{}
	for _, v := range script.Variables {
		if v.Parameter > 0 {
			places[v.Pos], numbers[v.Parameter] = true, true
		}
	}
	return len(places) == template.Uses && len(numbers) == len(template.Args)
}

// namesParameter reports whether a column may have been named after text that the template has changed.
func namesParameter(statement *plan.Statement) bool {
	return slices.ContainsFunc(statement.Output, func(c types.Column) bool { return strings.Contains(c.Name, "$") })
}
