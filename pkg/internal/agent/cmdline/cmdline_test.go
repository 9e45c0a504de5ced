package cmdline

import (
	"slices"
	"strings"
	"testing"
)

var syntax = Syntax{Switches: []string{"-y"}, Single: []string{"-m", "--model"}, Optional: []string{"-r"}, Lists: []string{"-e"}}

func TestSplit(t *testing.T) {
	for _, c := range []struct{ line, name, want string }{
		{"-y go -m a b", "", "go b"},
		{"-m a -mb=c -m=d", "-m", "a b=c d"},
		{"--model=a=b --model", "--model", "a=b"},
		{"-r -y -r a b", "-r", "a"},
		{"-e a b -y c", "-e", "a b"},
		{"-- -m a", "-m", ""},
	} {
		if got := strings.Join(syntax.Split(strings.Fields(c.line)).Values(c.name), " "); got != c.want {
			t.Errorf("%q in %q has %q, want %q", c.name, c.line, got, c.want)
		}
	}
	if syntax.Split([]string{"--new", "a"}).Understood() || !syntax.Split([]string{"-y", "a"}).Understood() {
		t.Error("only a command line with an unknown option is not understood")
	}
}

func TestOtherOptionsCanTakeValues(t *testing.T) {
	open := syntax
	open.OthersAreOptional = true
	args := open.Split(strings.Fields("-y run --dir a b --new -y c"))
	if got := args.Values(""); !slices.Equal(got, []string{"run", "b", "c"}) {
		t.Errorf("the operands are %q", got)
	}
	if got := args.Values("--dir", "--new"); !slices.Equal(got, []string{"a"}) {
		t.Errorf("the values are %q", got)
	}
}

func TestASubcommandFollowsOnlyKnownOptions(t *testing.T) {
	for line, want := range map[string]string{"run -y": "run -y", "-y -m a run b": "run b", "--new run": "", "-m run": "", "-- run": ""} {
		if got := syntax.Split(strings.Fields(line)).Subcommand(); !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%q has the subcommand %q", line, got)
		}
	}
}

func FuzzSplitLosesNothing(f *testing.F) {
	f.Add("-y go -m a -e b c -r -- -m")
	f.Fuzz(func(t *testing.T, line string) {
		words := strings.Split(line, " ")
		if got := syntax.Split(words).Words(); !slices.Equal(got, words) {
			t.Errorf("%q became %q", words, got)
		}
	})
}
