package parser

import (
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/ast"
)

func (p *parser) routine(header ast.Header, kind string) ast.Declaration {
	routine, start := &ast.CreateRoutine{Header: header}, header.Pos
	switch kind {
	case "FUNCTION":
		routine.Kind = ast.TableFunction
	case "WINDOW":
		routine.Kind = ast.WindowAggregate
	}
	routine.Name = p.name("a name")
	if !p.acceptPair("(", ")") {
		routine.Params = p.typedColumns()
	}
	if !p.accept(":") && !p.accept("RETURNS") {
		panic(p.expected("':' or RETURNS"))
	}
	p.accept("TABLE")
	mayBeScalar := routine.Kind == ast.TableFunction && !p.at("(")
	if p.at("(") {
		routine.Results = p.typedColumns()
	} else {
		routine.Results = []ast.ColumnDef{{Type: p.dataType()}}
	}
	if p.accept("AS") {
		body := p.expr()
		if !mayBeScalar {
			panic(diag.Errorf(body.Position(), "only a FUNCTION that returns one value can be an expression").
				WithHint("write the body in braces: { INSERT INTO RETURN … }"))
		}
		routine.Span = p.spanFrom(start)
		return &ast.CreateFunction{Header: routine.Header, Params: routine.Params, Returns: routine.Results[0].Type, Body: body}
	}
	if mayBeScalar && !p.at("{") {
		panic(p.expected("AS or '{'"))
	}
	p.body(routine)
	routine.Span = p.spanFrom(start)
	return routine
}

func (p *parser) typedColumns() []ast.ColumnDef {
	columns, _ := p.columnDefs("", nil)
	requireTypes(columns)
	return columns
}

// body reads the braces of a routine: declarations, and either labelled blocks or plain statements.
func (p *parser) body(routine *ast.CreateRoutine) {
	plain, labelled := &ast.Block{Pos: p.pos()}, false
	p.open("{")
	for p.skipSemicolons(); !p.atBlockEnd(); p.skipSemicolons() {
		switch {
		case p.atLabel() && plain.Statements != nil:
			panic(diag.Errorf(plain.Statements[0].Position(), "this statement is under no label").
				WithHint("move it under INITIALIZE, ITERATE or TERMINATE"))
		case p.atLabel():
			labelled = true
			p.labelledBlock(routine)
		case p.atDeclaration():
			routine.Locals = append(routine.Locals, p.local())
		case labelled:
			panic(p.expectedOr("a label or '}'", "the labels are INITIALIZE, ITERATE, EXPIRE and TERMINATE"))
		default:
			plain.Statements = append(plain.Statements, p.block().Statements...)
		}
	}
	p.close("}")
	if !labelled {
		routine.Initialize, routine.Iterate = plain, plain
	}
}

func (p *parser) local() ast.Declaration {
	start := p.pos()
	switch local := p.statement().(type) {
	case *ast.CreateTable, *ast.CreateRoutine, *ast.CreateFunction:
		declaration := local.(ast.Declaration)
		if conflict := declaration.OnConflict(); conflict != ast.Refuse {
			panic(diag.Errorf(start, "a body declares each name once, so it has no %s", conflict))
		}
		return declaration
	}
	panic(diag.Errorf(start, "a body can declare only tables, aggregates and functions").
		WithHint("move this declaration outside the braces"))
}

// labelledBlock reads one or more labels and the block that they share.
func (p *parser) labelledBlock(routine *ast.CreateRoutine) {
	block := &ast.Block{}
	for ; p.atLabel(); p.skipSemicolons() {
		slot := labelSlot(routine, p.tok.key)
		switch {
		case routine.Kind == ast.TableFunction:
			panic(diag.Errorf(p.pos(), "a FUNCTION has no labels").WithHint("declare an AGGREGATE, or remove the label"))
		case p.at("EXPIRE") && routine.Kind != ast.WindowAggregate:
			panic(diag.Errorf(p.pos(), "only a WINDOW AGGREGATE has an EXPIRE block").WithHint("write WINDOW before AGGREGATE"))
		case *slot != nil:
			panic(repeated(p.pos(), p.tok.key))
		}
		*slot = block
		p.take()
		if !p.at("{") {
			p.expect(":")
		}
	}
	*block = p.block()
}

func labelSlot(routine *ast.CreateRoutine, label string) **ast.Block {
	switch label {
	case "INITIALIZE":
		return &routine.Initialize
	case "ITERATE":
		return &routine.Iterate
	case "EXPIRE":
		return &routine.Expire
	}
	return &routine.Terminate
}

// block reads statements in braces or, without them, up to the next label or declaration.
func (p *parser) block() ast.Block {
	block, braced := ast.Block{Pos: p.pos()}, p.at("{")
	if braced {
		p.open("{")
	}
	for p.skipSemicolons(); !p.atBlockEnd() && !p.atLabel() && (braced || !p.atDeclaration()); p.skipSemicolons() {
		if p.atDeclaration() || !p.next.isSetOperator() && (p.at("LOAD") || p.at("ADVANCE") || p.at("DROP") || p.at("INCLUDE")) {
			panic(diag.Errorf(p.pos(), "a block can hold only INSERT, UPDATE, DELETE and queries").
				WithHint("a body's declarations come before its first label, and other statements outside it"))
		}
		block.Statements = append(block.Statements, p.statement())
	}
	if braced {
		p.close("}")
	}
	return block
}

func (p *parser) atBlockEnd() bool { return p.at("}") || p.tok.kind == endToken }

func (p *parser) atLabel() bool {
	switch p.tok.key {
	case "INITIALIZE", "ITERATE", "EXPIRE", "TERMINATE":
		return !p.next.isSetOperator()
	}
	return false
}

func (p *parser) atDeclaration() bool {
	switch p.tok.key {
	case "CREATE", "REGISTER", "STREAM", "RELATION", "VIEW", "TABLE", "FUNCTION", "AGGREGATE", "WINDOW":
		return !p.next.isSetOperator()
	}
	return false
}
