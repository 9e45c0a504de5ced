package filesync

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/guard/table"
)

// syntax is a way to write nested keys. The merge works on their values as JSON.
type syntax struct {
	name string
	// empty is a file without keys.
	empty  string
	decode func(text []byte) (object, error)
	// encode returns a text that means want, in place of one that means was.
	encode func(want, was object, text []byte) ([]byte, error)
}

func syntaxOf(file table.File) syntax {
	switch {
	case file.Format == table.TOML:
		return tomlSyntax
	case file.Comments:
		return commentedJSONSyntax
	}
	return jsonSyntax
}

var everyKey = table.Keys{"*": {Kind: table.Anything}}

// AllKeys is [Keys] for a file of which every change is copied back.
func AllKeys(file table.File) Merge {
	return Keys(table.File{Format: file.Format, Comments: file.Comments, Harmless: everyKey})
}

// Keys returns the Merge for a JSON or TOML file of the table, which copies back only the harmless changes.
// Objects are merged member by member and arrays element by element; for any other conflict the session's value wins.
func Keys(file table.File) Merge {
	s := syntaxOf(file)
	return func(base, private, actual []byte) (result Merged, err error) {
		// A program that writes in place empties the file first, which must not count as removing every key.
		if same(private, []byte{}) && len(base) > 0 {
			return Merged{}, errors.New("the session's copy is empty")
		}
		var sides [3]object
		for i, data := range [][]byte{private, actual, base} {
			sides[i], err = s.decode(data)
			if err != nil {
				return Merged{}, fmt.Errorf("%s is not %s: %w", []string{"the session's copy", "the file", "the file as it was"}[i], s.name, err)
			}
		}
		ofSession, ofUser := sides[0], sides[1]
		merged := mergeObjects(sides[2], ofSession, ofUser, 0)
		saved := picker{file.Harmless, file.Together}.members(nil, ofUser, merged)
		kept := picker{keys: file.Undone}.members(nil, merged, saved)
		asked := kept
		if file.Asks != nil {
			asked = picker{keys: file.Asks}.members(nil, saved, kept)
		}
		var failures [4]error
		result.Real, failures[0] = s.encode(saved, ofUser, actual)
		result.Private, failures[1] = s.encode(kept, ofSession, private)
		result.Held, failures[2] = s.difference(saved, asked)
		result.Undone, failures[3] = s.difference(kept, merged)
		return result, errors.Join(failures[:]...)
	}
}

// picker takes the changes to some keys, and leaves the others. It takes all of a key in together, or nothing of it.
type picker struct{ keys, together table.Keys }

// members returns the object at a key with those changes, of all that lead to another.
func (p picker) members(key []string, from, to object) (picked object) {
	for _, name := range keysOf(from, to) {
		picked.set(name, p.value(append(slices.Clip(key), name), from.values[name], to.values[name]))
	}
	return picked
}

func (p picker) value(key []string, from, to []byte) []byte {
	switch {
	case bytes.Equal(from, to):
		return from
	case p.keys.AllowsJSON(key, to) && (!isObject(from) || p.keys.AllowsJSON(key, from)): // An object is more than its own key.
		return to
	case !p.keys.Below(key):
		return from
	case (from == nil || from[0] == '[') && p.takesElements(key, from, to):
		return to
	case !isObjectOrMissing(from), !isObjectOrMissing(to):
		return from
	case p.together.AllowsJSON(key, nil) && to == nil:
		return nil
	}
	was, now := membersOf(from), membersOf(to)
	picked := p.members(key, was, now)
	switch {
	case picked.equal(was), p.together.AllowsJSON(key, nil) && !p.members(key, object{}, now).equal(now):
		return from
	case to == nil && len(picked.keys) == 0:
		return nil
	}
	return picked.encode()
}

// takesElements reports whether an array has new elements, and only such as are taken whole under the name [].
func (p picker) takesElements(key []string, from, to []byte) bool {
	earlier := partsOf(from, "[")
	added := slices.DeleteFunc(partsOf(to, "["), func(e []byte) bool {
		return len(earlier) <= maxEdits && slices.ContainsFunc(earlier, func(other []byte) bool { return bytes.Equal(e, other) })
	})
	key = append(slices.Clip(key), "[]")
	return len(added) > 0 && !slices.ContainsFunc(added, func(e []byte) bool { return !bytes.Equal(p.value(key, nil, e), e) })
}

func isObject(value []byte) bool          { return bytes.HasPrefix(value, []byte("{")) }
func isObjectOrMissing(value []byte) bool { return value == nil || isObject(value) }

func (s syntax) difference(before, after object) (d Difference, err error) {
	before, after = withoutCommon(before, after, 0)
	if before.equal(after) {
		return d, nil
	}
	d.Before, err = s.encode(before, object{}, []byte(s.empty))
	if err == nil {
		d.After, err = s.encode(after, object{}, []byte(s.empty))
	}
	return d, err
}

// withoutCommon leaves out what two objects have in common. A program that fills in an empty default has changed nothing.
func withoutCommon(a, b object, depth int) (onlyA, onlyB object) {
	for _, name := range keysOf(a, b) {
		x, y := a.values[name], b.values[name]
		if isObjectOrMissing(x) && isObject(y) && !bytes.Equal(x, y) && depth < maxDepth {
			inX, inY := withoutCommon(membersOf(x), membersOf(y), depth+1)
			if inX.equal(inY) {
				continue
			}
			if y = inY.encode(); x != nil {
				x = inX.encode()
			}
		}
		if !bytes.Equal(x, y) && (x != nil || string(y) != "[]") {
			onlyA.set(name, x)
			onlyB.set(name, y)
		}
	}
	return onlyA, onlyB
}

// edit gives a nested key a value, or removes it for nil.
type edit struct {
	key   []string
	value []byte
}

// maxEdits bounds the work of changing a text in place, which is parsed again for each edit.
const maxEdits = 500

// editsFrom returns the edits that lead from one object to another. With leaves, a new object is added member by member.
func editsFrom(was, want object, leaves bool) (edits []edit, err error) {
	var add func(key []string, was, want object)
	add = func(key []string, was, want object) {
		for _, name := range keysOf(was, want) {
			switch key, from, to := append(slices.Clip(key), name), was.values[name], want.values[name]; {
			case bytes.Equal(from, to):
			case isObject(to) && (isObject(from) || (from == nil && leaves)) && len(key) < maxDepth:
				add(key, membersOf(from), membersOf(to))
			default:
				edits = append(edits, edit{key, to})
			}
		}
	}
	add(nil, was, want)
	if len(edits) > maxEdits {
		return nil, fmt.Errorf("more than %d of its keys have changed", maxEdits)
	}
	return edits, nil
}

// verify checks that a text which has been changed in place means what it should, and nothing else.
func verify(decode func([]byte) (object, error), text []byte, want object) error {
	got, err := decode(text)
	if err == nil {
		var wrong []edit
		wrong, err = editsFrom(got, want, true)
		if !slices.ContainsFunc(wrong, func(e edit) bool { return !sameValue(got.at(e.key), e.value) }) && err == nil {
			return nil
		}
	}
	return errors.Join(errors.New("nd7 cannot make the change and keep the file's layout"), err)
}

// sameValue compares two values whatever their escapes and the order of their members.
func sameValue(a, b []byte) bool {
	var x, y any
	return json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && reflect.DeepEqual(x, y)
}

// at returns the value of a nested key, or nil.
func (o object) at(key []string) []byte {
	for _, name := range key[:len(key)-1] {
		o = membersOf(o.values[name])
	}
	return o.values[key[len(key)-1]]
}
