package config

import (
	_ "embed" // for the example
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/nd7-dev/nd7/pkg/internal/install"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Addition is what is added to a project's entry.
type Addition struct {
	Grants []grant.Grant
	// LimitExec adds an exec list even if it is empty.
	LimitExec bool
	// Network is empty to leave the mode as it is.
	Network policy.Network
}

// Empty reports whether there is nothing to add.
func (a Addition) Empty() bool { return len(a.Grants) == 0 && !a.LimitExec && a.Network == "" }

// EveryProject stands for the top of the config file, where a function takes a project.
const EveryProject = "*"

// Save adds to a project's part of the config file, keeping the user's
// comments. It writes nothing unless the result is a valid file.
func Save(m compile.Machine, project string, addition Addition) error {
	// What is saved from a workspace is saved for its origin.
	project, addition.Grants = m.Workspace.InOrigin(project), grant.InOrigin(m.Workspace, addition.Grants)
	m.Workspace = nil
	return rewrite(m, func(data []byte) ([]byte, error) { return Add(m, data, project, addition) })
}

// rewrite replaces the config file's text, under a lock.
func rewrite(m compile.Machine, edit func([]byte) ([]byte, error)) error {
	if err := os.MkdirAll(m.StateDir(), 0o700); err != nil {
		return err
	}
	lock, err := safefile.Lock(m.StateDir())
	if err != nil {
		return err
	}
	defer lock.Close()
	data, _, err := read(Path(m), install.CheckOwner)
	if err == nil {
		data, err = edit(data)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", Path(m), err)
	}
	file, mode := m.Real(Path(m)), fs.FileMode(0o600)
	if info, err := os.Stat(file); err == nil {
		mode = info.Mode().Perm()
	}
	return safefile.Write(file, data, mode)
}

// The YAML library keeps comments but not blank lines, so those pass through it as this comment.
const blank = "#nd7-blank-line"

var (
	blankLines = lazy.Regexp(`(?m)^[ \t]*\n`)
	comments   = lazy.Regexp(`(?m)(?:^|[ \t])(#[^\r\n]*[^\s])`)
	blankMarks = lazy.Regexp(`(?m)^[ \t]*` + blank + `\n`)
)

// Add returns a config file's text with the addition made for a project.
func Add(m compile.Machine, data []byte, project string, addition Addition) ([]byte, error) {
	if project == EveryProject && len(grant.Values(addition.Grants, grant.Exec)) > 0 {
		return nil, errors.New("--exec is saved only for one project, since it switches the allowlist on")
	}
	return editEntry(m, data, project, func(entry *yaml.Node) error { return addition.apply(entry, m.Home) })
}

// editEntry returns a config file's text with a project's entry changed, and the rest as it was.
func editEntry(m compile.Machine, data []byte, project string, edit func(entry *yaml.Node) error) ([]byte, error) {
	if _, err := Parse(data); err != nil {
		return nil, err
	}
	if !utf8.Valid(data) {
		return nil, errors.New("nd7 edits only a file saved as UTF-8")
	}
	text, bom := strings.CutPrefix(string(data), "\ufeff")
	crlf := strings.Contains(text, "\r\n")
	text = strings.ReplaceAll(text, "\r\n", "\n")
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	doc, err := document([]byte(blankLines().ReplaceAllString(text, blank+"\n")))
	if err != nil {
		return nil, err
	}
	// Where there is no projects key, the text stays as it is and gains one at its end.
	if doc == nil || (project != EveryProject && member(doc.Content[0], "projects") == nil && doc.Content[0].Style != yaml.FlowStyle && doc.Content[0].Column == 1 && !strings.Contains(text, "\n...")) {
		doc = &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{Kind: yaml.MappingNode}}}
	} else {
		text = ""
	}
	if err := edit(projectEntry(m, doc.Content[0], project)); err != nil {
		return nil, err
	}
	out, err := encode(doc)
	if err != nil {
		return nil, err
	}
	text += blankMarks().ReplaceAllString(blankLines().ReplaceAllString(out, ""), "\n")
	// The library drops a comment in some places, such as after a [. It goes at the end.
	for _, m := range comments().FindAllSubmatch(data, -1) {
		if !strings.Contains(text, string(m[1])) {
			text += string(m[1]) + "\n"
		}
	}
	if crlf {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	if bom {
		text = "\ufeff" + text
	}
	if _, err := Parse([]byte(text)); err != nil || len(text) > MaxSize {
		return nil, errors.Join(errors.New("nd7 cannot edit this file"), err)
	}
	return []byte(text), nil
}

func scalar(tag, value string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: tag, Value: value}
}

// member returns the value of a mapping's key, in any case, or nil.
func member(mapping *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if strings.EqualFold(pair[0].Value, key) {
			return pair[1]
		}
	}
	return nil
}

// encode returns the text of a node.
func encode(n *yaml.Node) (string, error) {
	var text strings.Builder
	enc := yaml.NewEncoder(&text)
	enc.SetIndent(2)
	err := errors.Join(enc.Encode(n), enc.Close())
	return text.String(), err
}

// Title names a project, or EveryProject, in a message.
func Title(project, home string) string {
	if project == EveryProject {
		return "every project"
	}
	return ui.Tilde(project, home)
}

func projectEntry(m compile.Machine, root *yaml.Node, project string) *yaml.Node {
	if project == EveryProject {
		return root
	}
	projects := listAt(root, "projects")
	for _, entry := range projects.Content {
		if entry.Kind == yaml.MappingNode && m.Real(target(member(entry, "path")).Value) == project {
			return entry
		}
	}
	entry := &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{scalar("!!str", "path"), scalar("!!str", ui.Tilde(project, m.Home))}}
	projects.Content = append(projects.Content, entry)
	return entry
}

// listAt returns the list of a key, making it a list if it is missing or a
// single value. A list that an alias shares becomes this key's own.
func listAt(mapping *yaml.Node, key string) *yaml.Node {
	n := member(mapping, key)
	if n == nil {
		n = &yaml.Node{Kind: yaml.SequenceNode}
		mapping.Content = append(mapping.Content, scalar("!!str", key), n)
	}
	if old := *n; n.Kind != yaml.SequenceNode && (n.Anchor == "" || key == "projects") {
		*n = yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{&old}}
		if shared := target(&old); shared.Kind == yaml.SequenceNode || empty(shared) {
			n.Content, n.HeadComment = slices.Clone(shared.Content), old.LineComment
		}
	}
	return n
}

func (a Addition) apply(entry *yaml.Node, home string) error {
	grants := a.Grants
	if a.LimitExec {
		grants = append(slices.Clone(grants), grant.Grant{Kind: grant.Exec})
	}
	for _, g := range grants {
		list := listAt(entry, string(g.Kind))
		if list.Anchor != "" {
			return at(list, "%s is shared through the anchor &%s, so adding to it would widen other projects", g.Kind, list.Anchor)
		}
		if g.Value != "" {
			addValue(list, ui.Tilde(g.Value, home))
		}
	}
	if a.Network == "" {
		return nil
	}
	return setValue(entry, "network", string(a.Network))
}

func setValue(mapping *yaml.Node, key, value string) error {
	n := member(mapping, key)
	switch {
	case n == nil:
		mapping.Content = append(mapping.Content, scalar("!!str", key), scalar("!!str", value))
	case n.Anchor != "" && n.Value != value:
		return at(n, "%s is shared through the anchor &%s, so changing it would change other projects", key, n.Anchor)
	default:
		n.Kind = yaml.ScalarNode
		n.Tag = "!!str"
		n.Value = value
		n.Alias = nil
	}
	return nil
}

func addValue(list *yaml.Node, value string) {
	if slices.ContainsFunc(list.Content, func(n *yaml.Node) bool { return target(n).Value == value }) {
		return
	}
	tag := "!!str"
	if _, err := strconv.ParseUint(value, 10, 16); err == nil {
		tag = "!!int"
	}
	list.Content = append(list.Content, scalar(tag, value))
}

// Init writes the example file, unless there is a config file.
func Init(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if _, _, err := read(path, install.CheckOwner); err != nil {
		return err
	}
	if err := safefile.Create(path, example); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return fmt.Errorf("%s exists already", path)
}

//go:embed example.yaml
var example string
