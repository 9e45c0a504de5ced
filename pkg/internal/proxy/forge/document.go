package forge

import (
	"errors"
	"maps"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/lexer"
	"github.com/vektah/gqlparser/v2/parser"
)

// Limits on a GraphQL document.
const (
	maxTokens    = 100_000
	maxMutations = 50
)

// mutation is a field at the top of an operation that is no query.
type mutation struct {
	name      string
	arguments object
}

// respell returns a document as its tokens, with no comment and with each string as JSON has it.
// Parsers differ in where they end comments and block strings, so the server is sent this.
func respell(document string) (string, error) {
	var text strings.Builder
	l := lexer.New(&ast.Source{Input: document})
	for range maxTokens {
		token, err := l.ReadToken()
		switch {
		case err != nil:
			return "", err
		case token.Kind == lexer.EOF:
			return text.String(), nil
		case token.Kind == lexer.Comment:
		case token.Kind == lexer.String, token.Kind == lexer.BlockString:
			text.WriteString(string(encode(token.Value)) + " ")
		case token.Value != "":
			text.WriteString(token.Value + " ")
		default:
			text.WriteString(token.Kind.String())
		}
	}
	return "", errors.New("it is too long")
}

// mutationsOf returns those of every operation in a document, whichever the request names, and whatever their aliases and directives.
func mutationsOf(document string, variables object) ([]mutation, error) {
	parsed, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: document}, maxTokens)
	if err != nil {
		return nil, err
	}
	if repeats(parsed.Fragments, func(f *ast.FragmentDefinition) string { return f.Name }) {
		return nil, errRepeated
	}
	var all []mutation
	for _, operation := range parsed.Operations {
		if operation.Operation == ast.Query {
			continue
		}
		w := walk{fragments: parsed.Fragments, entered: map[string]bool{}}
		w.variables, err = withDefaults(variables, operation.VariableDefinitions)
		if err == nil {
			err = w.collect(operation.SelectionSet)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, w.found...)
		if len(all) > maxMutations {
			return nil, errors.New("it has too many mutations")
		}
	}
	return all, nil
}

var errRepeated = errors.New("it gives one name twice")

func repeats[T any](all []T, nameOf func(T) string) bool {
	seen := map[string]bool{}
	for _, item := range all {
		seen[nameOf(item)] = true
	}
	return len(seen) < len(all)
}

func withDefaults(variables object, definitions ast.VariableDefinitionList) (all object, err error) {
	if repeats(definitions, func(d *ast.VariableDefinition) string { return d.Variable }) {
		return nil, errRepeated
	}
	all = object{}
	for _, d := range definitions {
		if d.DefaultValue == nil {
			continue
		}
		if all[d.Variable], err = valueOf(d.DefaultValue, nil); err != nil {
			return nil, err
		}
	}
	maps.Copy(all, variables)
	return all, nil
}

func valueOf(v *ast.Value, variables object) (any, error) {
	if v.Kind == ast.ObjectValue && repeats(v.Children, func(child *ast.ChildValue) string { return child.Name }) {
		return nil, errRepeated
	}
	return v.Value(variables)
}

// walk collects the top fields of one operation, through its fragments.
type walk struct {
	fragments ast.FragmentDefinitionList
	variables object
	entered   map[string]bool
	found     []mutation
}

func (w *walk) collect(selections ast.SelectionSet) (err error) {
	for _, selection := range selections {
		switch s := selection.(type) {
		case *ast.Field:
			err = w.add(s)
		case *ast.InlineFragment:
			err = w.collect(s.SelectionSet)
		case *ast.FragmentSpread:
			err = w.enter(s.Name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *walk) enter(name string) error {
	fragment := w.fragments.ForName(name)
	switch {
	case fragment == nil || len(fragment.VariableDefinition) > 0:
		return errors.New("it lacks a fragment, or has one with variables of its own")
	case w.entered[name]:
		return nil
	}
	w.entered[name] = true
	return w.collect(fragment.SelectionSet)
}

func (w *walk) add(f *ast.Field) (err error) {
	if repeats(f.Arguments, func(a *ast.Argument) string { return a.Name }) {
		return errRepeated
	}
	m := mutation{f.Name, object{}}
	for _, a := range f.Arguments {
		if m.arguments[a.Name], err = valueOf(a.Value, w.variables); err != nil {
			return err
		}
	}
	if f.Name != "__typename" {
		w.found = append(w.found, m)
	}
	return nil
}
