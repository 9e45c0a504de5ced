// Package cmdline splits an agent's arguments into options and operands.
package cmdline

import (
	"slices"
	"strings"
)

// Syntax lists a program's options by how many values they take.
type Syntax struct {
	// Switches take no value, Single options one, and Lists all that follow, up to the next option.
	// An option that is both Single and a list takes its first value even if that looks like an option.
	Switches, Single, Lists []string
	// Optional options take a value unless another option follows.
	Optional []string
	// OthersAreOptional treats each option that no list names as Optional.
	OthersAreOptional bool
}

// Arg is an option with its values, or an operand.
type Arg struct {
	// Name is "" for an operand.
	Name   string
	Values []string
	// Words are as they were typed.
	Words []string
	// Unknown is true for an option of which the Syntax says nothing. What follows it may be its value.
	Unknown bool
}

// Args is a command line without its program.
type Args []Arg

// Option returns an option with its values.
func Option(name string, values ...string) Arg {
	return Arg{Name: name, Values: values, Words: append([]string{name}, values...)}
}

// Split splits some arguments. A "--" and all that follows it become one Arg with that name.
func (s Syntax) Split(words []string) (args Args) {
	for len(words) > 0 {
		arg := s.first(words)
		args = append(args, arg)
		words = words[len(arg.Words):]
	}
	return args
}

func isOption(word string) bool { return len(word) > 1 && word[0] == '-' }

func (s Syntax) first(words []string) Arg {
	word := words[0]
	if word == "--" {
		return Arg{Name: word, Values: words[1:], Words: words}
	}
	if !isOption(word) {
		return Arg{Values: words[:1], Words: words[:1]}
	}
	valued := slices.Concat(s.Single, s.Optional, s.Lists)
	name, value, joined := strings.Cut(word, "=")
	if len(name) > 2 && slices.Contains(valued, word[:2]) {
		name, value, joined = word[:2], word[2:], true
	}
	listed := slices.Contains(valued, name) || slices.Contains(s.Switches, name)
	arg := Arg{Name: name, Words: words[:1], Unknown: !listed && !s.OthersAreOptional}
	if joined {
		arg.Values = []string{value}
		return arg
	}
	end := 1
	if slices.Contains(s.Single, name) {
		end = min(2, len(words))
	}
	optional := slices.Contains(s.Optional, name) || (!listed && s.OthersAreOptional)
	for end < len(words) && !isOption(words[end]) && (slices.Contains(s.Lists, name) || (optional && end == 1)) {
		end++
	}
	arg.Words = words[:end]
	arg.Values = arg.Words[1:]
	return arg
}

// Words joins the arguments again.
func (a Args) Words() (words []string) {
	for _, arg := range a {
		words = append(words, arg.Words...)
	}
	return words
}

// Has reports whether an option is given under one of some names.
func (a Args) Has(names ...string) bool { return len(a.Only(names...)) > 0 }

// Values returns the values of the options with some names. The name "" stands for the operands.
func (a Args) Values(names ...string) (values []string) {
	for _, arg := range a.Only(names...) {
		values = append(values, arg.Values...)
	}
	return values
}

// Last returns the last of those values, or "".
func (a Args) Last(names ...string) string {
	values := append([]string{""}, a.Values(names...)...)
	return values[len(values)-1]
}

// Subcommand returns the words from the first operand on. It returns none if that may be the value of an unknown option.
func (a Args) Subcommand() []string {
	first := slices.IndexFunc(a, func(arg Arg) bool { return arg.Name == "" })
	if first < 0 || !a[:first].Understood() {
		return nil
	}
	return a[first:].Words()
}

// Operand returns the first operand, or "".
func (a Args) Operand() string { return append(a.Values(""), "")[0] }

// Only returns the arguments that have one of some names.
func (a Args) Only(names ...string) Args {
	return slices.DeleteFunc(slices.Clone(a), func(arg Arg) bool { return !slices.Contains(names, arg.Name) })
}

// Without returns the arguments that have none of some names.
func (a Args) Without(names ...string) Args {
	return slices.DeleteFunc(slices.Clone(a), func(arg Arg) bool { return slices.Contains(names, arg.Name) })
}

// Understood reports whether every option is in the Syntax.
func (a Args) Understood() bool {
	return !slices.ContainsFunc(a, func(arg Arg) bool { return arg.Unknown })
}
