package claude

import (
	"bufio"
	"encoding/json"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// Claude Code names an entry of projects after a directory, with a dash for all but letters and digits. So
// ~/app/api, ~/app-api and ~/app_api have one entry, and a name alone does not say whose an entry is.
// The transcripts in it say who has used it, and a directory of that name elsewhere may yet do so.

const (
	projectsName = "projects"
	memoryName   = "memory"
	// nameLength is where a name is cut, and gets a hash.
	nameLength = 200
)

// ProjectName returns the entry of projects that belongs to a directory.
func ProjectName(dir string) string {
	var name []byte
	var hash int32
	for _, unit := range utf16.Encode([]rune(dir)) {
		hash = 31*hash + int32(unit)
		if 'a' <= unit && unit <= 'z' || 'A' <= unit && unit <= 'Z' || '0' <= unit && unit <= '9' {
			name = append(name, byte(unit))
		} else {
			name = append(name, '-')
		}
	}
	if len(name) <= nameLength {
		return string(name)
	}
	return string(name[:nameLength]) + "-" + strconv.FormatInt(max(int64(hash), -int64(hash)), 36)
}

// transcripts finds a project's share of the user's projects directory.
type transcripts struct {
	agent.Project
	dir string
	// used are the directories that the state file lists.
	used []string
	// whole has the entries that have been found to be the project's alone.
	whole map[string]bool
}

// parts returns that share, and the entries of the session's own directories that another project uses too.
func (t transcripts) parts() (parts []agent.Part, mixed []string) {
	var names []string
	for _, dir := range t.Tops {
		names = append(names, ProjectName(dir))
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		own, foreign := t.read(name, false)
		if !foreign && !t.hasRival(name) {
			t.whole[name] = true
			continue
		}
		part := t.oneByOne(name, own)
		if foreign {
			mixed = append(mixed, name)
		} else {
			part.InPlace = []string{memoryName}
		}
		parts = append(parts, part)
	}
	for _, name := range agent.Matches(t.dir, "*") {
		if !slices.Contains(names, name) {
			t.owns(name, true)
		}
	}
	all := agent.Part{Name: projectsName, Owns: t.owns, InPlace: slices.Sorted(maps.Keys(t.whole))}
	all.Precious = []string{memoryName + "/*", memoryName + "/*/*", "*.jsonl"}
	return append(parts, all), mixed
}

// oneByOne returns the Part for an entry that is not the project's alone. It has some conversations, and new ones.
func (t transcripts) oneByOne(name string, own []string) agent.Part {
	return agent.Part{
		Name: filepath.Join(projectsName, name), Precious: []string{".", "*.md"},
		Wanted: func(_, _ string) (entries []string) {
			for _, id := range own {
				entries = append(entries, id+".jsonl", id)
			}
			return entries
		},
		Owns: func(entry string, exists bool) bool {
			id := conversationOf(entry)
			return id != "" && (!exists || slices.Contains(own, id))
		},
	}
}

// copied returns the Part for one of the project's entries that cannot be mounted, and what it needs besides the transcripts.
// A link would not do, since Claude Code saves no large output below one. A headless run lists no conversations, and so starts with none.
func (t transcripts) copied(name string, always ...string) agent.Part {
	lists := !t.Args.Has("-p", "--print") || (t.Args.Has("-r", "--resume") && len(t.Named()) == 0)
	part := agent.Whole(filepath.Join(projectsName, name))
	part.Wanted = func(dir, id string) []string {
		switch {
		case id != "":
			return []string{id + ".jsonl", id}
		case lists:
			return append(agent.Matches(dir, "*.jsonl"), always...)
		}
		return always
	}
	return part
}

// conversationOf returns the ID with which a name begins, or "".
func conversationOf(name string) string {
	id, _, _ := strings.Cut(name, ".")
	return agent.UUID(id)
}

// owns reports, and remembers, whether an entry is that of a directory in the project and of no other.
func (t transcripts) owns(name string, exists bool) bool {
	if !t.whole[name] && t.isAlone(name, exists) {
		t.whole[name] = true
	}
	return t.whole[name]
}

func (t transcripts) isAlone(name string, exists bool) bool {
	below := func(root string) bool {
		start := ProjectName(root) + "-"
		return strings.HasPrefix(name+"-", start[:min(len(start), nameLength)])
	}
	if !slices.ContainsFunc(t.Roots, below) {
		return false
	}
	if exists {
		if own, foreign := t.read(name, true); foreign || len(own) == 0 {
			return false
		}
	}
	return !t.hasRival(name)
}

// hasRival reports whether a directory that is not the project's has an entry of that name.
// It lists no directory, so it knows of those that Claude Code has been used in, and of those with a usual spelling.
func (t transcripts) hasRival(name string) bool {
	return slices.ContainsFunc(t.used, func(dir string) bool { return ProjectName(dir) == name && !t.Has(dir) }) || t.hasRivalBelow("/", name)
}

func (t transcripts) hasRivalBelow(dir, name string) bool {
	return slices.ContainsFunc(t.spellings(dir, name), func(path string) bool {
		if info, err := os.Lstat(path); err != nil || !info.IsDir() || t.Has(path) {
			return false
		}
		return ProjectName(path) == name || t.hasRivalBelow(path, name)
	})
}

// spellings returns the paths in a directory that could have an entry of that name, or lead to one that has.
// Each may begin like a directory on the way to the project, and has one usual character for all further dashes.
func (t transcripts) spellings(dir, name string) (paths []string) {
	inside := strings.TrimSuffix(dir, "/") + "/"
	stems := []string{inside}
	for _, root := range t.Roots {
		if below, ok := strings.CutPrefix(root, inside); ok {
			next, _, _ := strings.Cut(below, "/")
			stems = append(stems, inside+next)
		}
	}
	slices.Sort(stems)
	for _, stem := range slices.Compact(stems) {
		rest, ok := strings.CutPrefix(name+"-", ProjectName(stem))
		for end := range len(rest) {
			if !ok || rest[end] != '-' {
				continue
			}
			for _, mark := range []string{"-", "_", ".", " "} {
				if path := stem + strings.ReplaceAll(rest[:end], "-", mark); path != dir && path == filepath.Clean(path) {
					paths = append(paths, path)
				}
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// read returns the project's conversations in an entry, and whether another directory of that name has any. It can stop at the first of those.
// A conversation that began in a directory of another name has been moved here, and counts for neither.
func (t transcripts) read(name string, stop bool) (own []string, foreign bool) {
	for _, file := range agent.Matches(filepath.Join(t.dir, name), "*.jsonl") {
		switch dir := startDir(filepath.Join(t.dir, name, file)); {
		case t.Has(dir):
			own = append(own, strings.TrimSuffix(file, ".jsonl"))
		case ProjectName(dir) == name && stop:
			return nil, true
		case ProjectName(dir) == name:
			foreign = true
		}
	}
	return own, foreign
}

// startDir returns the directory in which a conversation began, or "".
func startDir(transcript string) string {
	file, err := safefile.Open(transcript)
	if err != nil {
		return ""
	}
	defer file.Close()
	lines := bufio.NewScanner(io.LimitReader(file, agent.MaxFileSize))
	lines.Buffer(nil, agent.MaxFileSize)
	for lines.Scan() {
		var record struct{ Cwd string }
		if json.Unmarshal(lines.Bytes(), &record) == nil && record.Cwd != "" {
			return record.Cwd
		}
	}
	return ""
}

// find returns the project's transcript of a conversation, or "", and whether another project has one.
// A session can write a transcript under any ID, so only the second tells whose a conversation is.
func (t transcripts) find(id string) (transcript string, foreign bool) {
	file := id + ".jsonl"
	for _, name := range agent.Matches(t.dir, "*") {
		path := filepath.Join(t.dir, name, file)
		if _, err := os.Lstat(path); err != nil {
			continue
		}
		if !t.owns(name, true) && !t.Has(startDir(path)) {
			return "", true
		}
		transcript = path
	}
	return transcript, false
}
