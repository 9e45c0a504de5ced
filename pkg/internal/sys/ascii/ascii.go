// Package ascii changes the case of text that need not be UTF-8.
package ascii

// Lower changes only A to Z. Unlike strings.ToLower, it keeps every other byte as it is, and in its place.
func Lower(text string) string {
	lower := []byte(text)
	for i, c := range lower {
		if 'A' <= c && c <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	return string(lower)
}
