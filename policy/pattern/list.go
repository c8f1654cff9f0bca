package pattern

import "strings"

// escapedBlank is how a list writes a blank within a name, as in "domain\ users".
const escapedBlank = `\ `

// List splits at commas and blanks. An escaped blank stays in its item as it was written.
func List(text string) (items []string) {
	start := 0
	for i := 0; i <= len(text); i++ {
		if strings.HasPrefix(text[i:], escapedBlank) {
			i++
		} else if i == len(text) || text[i] == ',' || text[i] == ' ' || text[i] == '\t' {
			if i > start {
				items = append(items, text[start:i])
			}
			start = i + 1
		}
	}
	return items
}

// Unescape gives the name that an item of a list stands for.
func Unescape(item string) string { return strings.ReplaceAll(item, escapedBlank, " ") }
