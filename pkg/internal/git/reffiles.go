package git

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

const (
	packedRefs = "packed-refs"
	logsDir    = "logs"
)

// refFiles is the format in which a ref is a file of its own, or else a line in packed-refs.
type refFiles struct {
	snapshot Snapshot
	packed   []byte
	// loose has the name of each file of a ref, broken or not.
	loose map[string]bool
	// hashSize is 0 if no ref has an ID.
	hashSize int
}

func (s *RefStore) readFiles(snapshot Snapshot) error {
	packed, err := snapshot.Read(packedRefs)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		s.Targets, err = parsePackedRefs(packed)
	}
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", packedRefs, err)
	}
	f := &refFiles{snapshot: snapshot, packed: packed, loose: map[string]bool{}}
	s.format = f
	visit := func(name string, data []byte) {
		f.loose[name] = true
		if target := parseLooseRef(data); validTarget(name, target) {
			s.Targets[name] = target
		} else {
			s.Broken = append(s.Broken, name)
		}
	}
	if err := cmp.Or(f.each("", "", visit), f.each("refs", "", visit)); err != nil {
		return err
	}
	slices.Sort(s.Broken)
	// The hash is that of most refs, since any one of them can be garbage.
	count := map[int]int{}
	for _, target := range s.Targets {
		if IsObjectID(target) {
			count[len(target)/2]++
		}
	}
	for _, hash := range objectHashes {
		if count[hash.Size()] > count[f.hashSize] {
			f.hashSize = hash.Size()
		}
	}
	return nil
}

// each visits the files whose names, after a prefix, are those of refs. It looks below any directory but the git directory.
func (f *refFiles) each(dir, prefix string, visit func(name string, data []byte)) error {
	files, err := f.snapshot.List(dir, dir != "")
	room := readBudget
	for _, file := range files {
		if name := strings.TrimPrefix(file, prefix); ValidRefName(name) {
			data, err := f.snapshot.Read(file)
			if err := cmp.Or(err, room.spend(len(data))); err != nil {
				return fmt.Errorf("cannot read %s: %w", file, err)
			}
			visit(name, data)
		}
	}
	return err
}

// parseLooseRef returns a ref's target, or "". Git ignores what follows an ID and a space.
func parseLooseRef(data []byte) string {
	if name := SymbolicRef(data); name != "" {
		return symbolicPrefix + name
	}
	id := string(data)
	if end := strings.IndexAny(id, " \t\r\n\x00"); end >= 0 {
		id = id[:end]
	}
	if id = strings.ToLower(id); IsObjectID(id) {
		return id
	}
	return ""
}

// parsePackedRefs returns the refs on the other lines too if one is malformed.
func parsePackedRefs(data []byte) (map[string]string, error) {
	refs := map[string]string{}
	err := eachPackedLine(data, func(_, name, id string) {
		if id != "" && strings.HasPrefix(name, "refs/") {
			refs[name] = id
		}
	})
	return refs, err
}

// eachPackedLine gives the line that says what a tag peels to the name of that tag, and no ID.
func eachPackedLine(data []byte, visit func(line, name, id string)) (err error) {
	number, previous := 0, ""
	for line := range strings.Lines(string(data)) {
		number++
		text, ended := strings.CutSuffix(line, "\n")
		id, name, _ := strings.Cut(text, " ")
		id = strings.ToLower(id)
		switch {
		case ended && IsObjectID(id) && name != "":
			visit(line, name, id)
		case ended && previous != "" && name == "" && strings.HasPrefix(id, "^") && IsObjectID(id[1:]):
			visit(line, previous, "")
		case ended && number == 1 && strings.HasPrefix(line, "# pack-refs with:"):
			name = ""
			visit(line, "", "")
		case err == nil:
			err = fmt.Errorf("line %d is malformed", number)
		}
		previous = name
	}
	return err
}

func (f *refFiles) readLogs() (map[string][]logRecord, error) {
	logs := map[string][]logRecord{}
	err := f.each(logsDir, logsDir+"/", func(name string, data []byte) {
		var records []logRecord
		for line := range strings.Lines(string(data)) {
			if e, ok := parseLogLine(line); ok {
				records = append(records, logRecord{LogEntry: e})
			}
		}
		logs[name] = records
	})
	return logs, err
}

// update removes files before it writes others, which may need their names for directories.
// A ref leaves packed-refs before its own file goes, or its older value would show in between.
func (f *refFiles) update(updates []RefUpdate, logs map[string][]logRecord) ([]FileUpdate, error) {
	if err := checkHashes(updates, f.hashSize); err != nil {
		return nil, err
	}
	var removedLogs, writtenLogs, repacked, removed, written []FileUpdate
	deleted := map[string]bool{}
	for _, u := range updates {
		log := FileUpdate{Name: logsDir + "/" + u.Name}
		for _, e := range u.Log {
			log.Data = append(log.Data, e.line()...)
		}
		if _, stored := logs[u.Name]; log.Data != nil {
			writtenLogs = append(writtenLogs, log)
		} else if stored && u.setsLog() {
			removedLogs = append(removedLogs, log)
		}
		if deleted[u.Name] = u.Target == ""; u.Target != "" {
			written = append(written, FileUpdate{u.Name, []byte(u.Target + "\n")})
		} else if f.loose[u.Name] {
			removed = append(removed, FileUpdate{Name: u.Name})
		}
	}
	var packed []byte
	err := eachPackedLine(f.packed, func(line, name, _ string) {
		if !deleted[name] {
			packed = append(packed, line...)
		}
	})
	if len(packed) < len(f.packed) {
		repacked = []FileUpdate{{packedRefs, packed}}
	}
	return slices.Concat(removedLogs, writtenLogs, repacked, removed, written), err
}
