package git

import (
	"errors"
	"maps"
	"slices"
	"strings"
)

// edit returns the file with other settings. What needs no change stays as it
// is, comments included. order names each key that gains values, once.
func (f *configFile) edit(want settings, order []key) ([]byte, error) {
	var out []byte
	startLine := func(text string) {
		if len(out) > 0 && out[len(out)-1] != '\n' {
			out = append(out, '\n')
		}
		out = append(out, text...)
	}
	add := func(keys []key) {
		for _, k := range keys {
			for _, v := range want[k][len(f.values[k]):] {
				startLine(formatValue(k.variable, v))
			}
		}
	}
	after, newSections := f.placeAdditions(want, order)
	had, has := f.values.sections(), want.sections()
	seen := map[key]int{}
	at := 0
	for i, it := range f.items {
		out = append(out, f.text[at:it.start]...)
		at = it.end
		n := seen[it.key]
		seen[it.key]++
		switch isHeader := it.variable == ""; {
		case isHeader && had[it.section] != nil && has[it.section] == nil, !isHeader && n >= len(want[it.key]):
			startLine("")
		case !isHeader && want[it.key][n] != it.value:
			startLine(formatValue(it.variable, want[it.key][n]))
		default:
			out = append(out, f.text[it.start:it.end]...)
		}
		add(after[i])
	}
	out = append(out, f.text[at:]...)
	for i, s := range newSections {
		startLine(formatHeader(s))
		add(after[len(f.items)+i])
	}
	if edited, err := parseConfig(out); err != nil || !maps.EqualFunc(edited.values, want, slices.Equal) {
		return nil, errors.New("nd7 cannot edit a git config that is laid out as this one is")
	}
	return append([]byte{}, out...), nil
}

// placeAdditions puts each key that gains values after its own last item, or else that of its section.
// The headers of new sections count as further items.
func (f *configFile) placeAdditions(want settings, order []key) (after map[int][]key, newSections []section) {
	lastOfKey := map[key]int{}
	lastOfSection := map[section]int{}
	for i, it := range f.items {
		lastOfKey[it.key] = i
		lastOfSection[it.section] = i
	}
	after = map[int][]key{}
	for _, k := range order {
		if len(want[k]) <= len(f.values[k]) {
			continue
		}
		i, found := lastOfKey[k]
		if !found {
			i, found = lastOfSection[k.section]
		}
		if !found {
			i = len(f.items) + len(newSections)
			lastOfSection[k.section] = i
			newSections = append(newSections, k.section)
		}
		after[i] = append(after[i], k)
	}
	return after, newSections
}

// set gives a key its values, or removes it if there are none.
func (s settings) set(k key, values []value) {
	if len(values) == 0 {
		delete(s, k)
		return
	}
	s[k] = values
}

// sections groups the settings by their section.
func (s settings) sections() map[section]map[string][]value {
	groups := map[section]map[string][]value{}
	for k, values := range s {
		if groups[k.section] == nil {
			groups[k.section] = map[string][]value{}
		}
		groups[k.section][k.variable] = values
	}
	return groups
}

var (
	nameEscapes  = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	valueEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\t", `\t`, "\b", `\b`)
)

func formatHeader(s section) string {
	if !s.named {
		return "[" + s.kind + "]\n"
	}
	return "[" + s.kind + ` "` + nameEscapes.Replace(s.name) + "\"]\n"
}

func formatValue(variable string, v value) string {
	if v.bare {
		return "\t" + variable + "\n"
	}
	text := valueEscapes.Replace(v.text)
	if strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r == '#' || r == ';' }) {
		text = `"` + text + `"`
	}
	return "\t" + variable + " = " + text + "\n"
}
