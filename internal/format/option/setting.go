package option

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
)

// Setting declares an option: its name, and how its value is checked and stored.
type Setting struct {
	Name string
	Set  func(Option) error

	IsFlag bool // false is its default, so that value asks for nothing
}

// Func declares an option that set reads.
func Func(name string, set func(Option) error) Setting { return Setting{Name: name, Set: set} }

// Parsed declares an option whose value parse gives.
func Parsed[T any](name string, to *T, parse func(Option) (T, error)) Setting {
	return Func(name, func(o Option) (err error) {
		*to, err = parse(o)
		return err
	})
}

// Text declares an option that takes any value.
func Text(name string, to *string) Setting {
	return Parsed(name, to, func(o Option) (string, error) { return o.Value, nil })
}

// Flag declares an option that is false unless it is set to true.
func Flag(name string, to *bool) Setting {
	return Setting{Name: name, Set: Parsed(name, to, Option.Truth).Set, IsFlag: true}
}

// Either declares an option that is true or false, where leaving it out means something else again.
func Either[T any](name string, to *T, ifTrue, ifFalse T) Setting {
	return Parsed(name, to, func(o Option) (T, error) {
		if isTrue, err := o.Truth(); !isTrue {
			return ifFalse, err
		}
		return ifTrue, nil
	})
}

// Number declares an option that is a whole number.
func Number(name string, to *int, least, most int) Setting {
	return Parsed(name, to, func(o Option) (int, error) { return o.Between(least, most) })
}

// List is the options that an endpoint is given.
type List []Option

// Find returns the option with a name, or nil.
func (l List) Find(name string) *Option {
	if at := slices.IndexFunc(l, func(o Option) bool { return o.Name == name }); at >= 0 {
		return &l[at]
	}
	return nil
}

// Values returns each option's value by its name.
func (l List) Values() map[string]string {
	values := map[string]string{}
	for _, o := range l {
		values[o.Name] = o.Value
	}
	return values
}

// CheckRepeats refuses an option that is given twice.
func (l List) CheckRepeats() error {
	for i, o := range l {
		if l[:i].Find(o.Name) != nil {
			return diag.Errorf(o.Pos, "the option %s is given twice", diag.Excerpt(o.Name))
		}
	}
	return nil
}

// Apply gives each option to all settings of its name. It refuses one that is given twice, or that the owner,
// such as "a source", does not have.
func (l List) Apply(owner string, settings []Setting) error {
	for _, o := range l {
		var names []string
		for _, s := range settings {
			if !slices.Contains(names, s.Name) {
				names = append(names, s.Name)
			}
			if s.Name != o.Name {
				continue
			}
			if err := s.Set(o); err != nil {
				return diag.At(o.Pos, err)
			}
		}
		if !slices.Contains(names, o.Name) {
			return diag.Errorf(o.Pos, "%s has no option %s", owner, diag.Excerpt(o.Name)).WithChoices(o.Name, names)
		}
	}
	return l.CheckRepeats()
}
