package streamsql

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/base/memory"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/host/disk"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/parser"
)

// Script is some SQL, from Text, File or Reader.
type Script struct {
	name   string
	text   string
	isFile bool
	reader io.Reader
	rights *diag.Rights // nil for the host's own
}

// Text returns a script with the given text. The name stands for it in messages, and its relative
// paths start from the working folder.
func Text(name, text string) Script { return Script{name: name, text: text} }

// File returns the script in a file, whose relative paths start from that file's folder.
// The file itself is read even without Options.AllowFiles, from Options.FS if that is set.
func File(path string) Script { return Script{name: path, isFile: true} }

// Reader is Text for text that is still to be read.
func Reader(name string, r io.Reader) Script { return Script{name: name, reader: r} }

// Paths returns the files that a File is read from: its own, and those that it includes, as far as they can be read.
func (s Script) Paths() []string {
	l := newLoader(Options{AllowFiles: true})
	if s.isFile {
		_ = l.addFile(s.name, diag.Pos{}) // Whoever runs the script is told.
	}
	return l.paths
}

// loader reads and parses scripts, and puts what they include in its place.
type loader struct {
	allowFiles bool
	disk       disk.Disk
	limits     parser.Limits
	size       int
	next       parameters // of the next script that is parsed, and not of those that it includes

	rights *diag.Rights  // of the script that is being read, and of those that it includes
	serial *atomic.Int64 // of the next, in an engine; may be nil

	statements []parser.Statement
	paths      []string
	files      []fs.FileInfo // those that have been read, each only once
}

func newLoader(options Options) *loader {
	return &loader{
		allowFiles: options.AllowFiles || options.FS != nil, disk: disk.Disk{FS: options.FS},
		limits: parser.Limits{ScriptBytes: options.maxScriptSize(), Nesting: options.MaxNesting},
	}
}

func (l *loader) addAll(scripts []Script) error {
	for _, script := range scripts {
		var err error
		source := parser.Script{Name: script.name, Text: script.text}
		if l.rights = script.rights; l.rights != nil {
			source.Dir = l.rights.Files
		}
		switch {
		case script.isFile:
			err = l.addFile(script.name, diag.Pos{})
		case script.reader != nil:
			err = l.addFrom(script.reader, source, diag.Pos{})
		default:
			err = l.add(source, diag.Pos{})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addFile adds a file, which the INCLUDE at pos names, if any does.
func (l *loader) addFile(path string, pos diag.Pos) error {
	file, err := l.disk.For(pos).Open(path)
	if err != nil {
		return cmp.Or(connector.Denied(pos, path, err), unreadable(path, pos, err))
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return unreadable(path, pos, err)
	}
	// SameFile knows only the operating system's files.
	if slices.Contains(l.paths, filepath.Clean(path)) || slices.ContainsFunc(l.files, func(earlier fs.FileInfo) bool { return os.SameFile(earlier, info) }) {
		return nil
	}
	l.files, l.paths = append(l.files, info), append(l.paths, filepath.Clean(path))
	return l.addFrom(file, parser.Script{Name: path, Dir: filepath.Dir(path)}, pos)
}

func unreadable(name string, pos diag.Pos, err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return diag.Errorf(pos, "cannot read the script %s: %v", diag.Quote(name), err)
}

func (l *loader) addFrom(r io.Reader, script parser.Script, pos diag.Pos) error {
	text, err := io.ReadAll(io.LimitReader(r, int64(l.limits.ScriptBytes-l.size)+1))
	if err != nil {
		return unreadable(script.Name, pos, err)
	}
	script.Text = string(text)
	return l.add(script, pos)
}

func (l *loader) add(script parser.Script, pos diag.Pos) error {
	l.size += len(script.Text)
	if l.size > l.limits.ScriptBytes {
		return diag.Errorf(pos, "with %s, the script is larger than the limit of %s", diag.Quote(script.Name), memory.Size(l.limits.ScriptBytes)).
			WithHint("keep data in a file that a SOURCE names, or raise the limit with --max-script-size")
	}
	script.Args, script.Unbound, l.next = l.next.args, l.next.unbound, parameters{}
	statements, err := parser.Parse(script, l.limits)
	if len(statements) > 0 && l.serial != nil {
		file := statements[0].(ast.Statement).Position().File
		file.Serial, file.Rights = l.serial.Add(int64(len(script.Text)))-int64(len(script.Text)), l.rights
	}
	for i := 0; err == nil && i < len(statements); i++ {
		include, ok := statements[i].(*ast.Include)
		switch {
		case !ok:
			l.statements = append(l.statements, statements[i])
		case !l.allowFiles:
			err = diag.Errorf(include.Pos, "cannot read %s: the host has not allowed files", diag.Quote(include.Path))
		case filepath.IsAbs(include.Path):
			err = l.addFile(include.Path, include.Pos)
		default:
			err = l.addFile(filepath.Join(script.Dir, include.Path), include.Pos)
		}
	}
	return err
}

// parameters is the values of $1, $2 and so on, unless they are not known yet.
type parameters struct {
	args    []any
	unbound bool
}
