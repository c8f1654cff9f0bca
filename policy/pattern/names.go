package pattern

import (
	"strings"
)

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

// HostMatches tests a wildcard on a host name. It ignores case, and a domain that only one of the two has.
func HostMatches(wildcard, host string) bool {
	wildcard, host = strings.ToLower(wildcard), strings.ToLower(host)
	shortWildcard, _, qualifiedWildcard := strings.Cut(wildcard, ".")
	shortHost, _, qualifiedHost := strings.Cut(host, ".")
	return Glob(wildcard, host) ||
		!qualifiedWildcard && Glob(wildcard, shortHost) ||
		!qualifiedHost && Plain(shortWildcard) && shortWildcard == host
}

// SameLabel reports whether two host names are equal up to the first dot. Plain names that match always are, so it serves as a quick filter.
func SameLabel(a, b string) bool {
	a, _, _ = strings.Cut(a, ".")
	b, _, _ = strings.Cut(b, ".")
	return strings.EqualFold(a, b)
}

// SplitUser splits USER@HOST at the last @, since a user's name may have one too, as in ann@ad.example.com. The host is empty if there is no @.
func SplitUser(text string) (user, host string) {
	if at := strings.LastIndexByte(text, '@'); at >= 0 {
		return text[:at], text[at+1:]
	}
	return text, ""
}

// UserMatches reports whether an entry USER[@HOST] means a user who calls from a host. names compares USER with the user's name.
// If what follows the @ is not that host, the entry may still be the user's whole name. An empty host stands for any.
func UserMatches(entry, user, host string, names func(entry, user string) bool) bool {
	name, from := SplitUser(entry)
	if from == "" || HostMatches(from, host) {
		return names(name, user)
	}
	return Unescape(entry) == user || host == "" && names(name, user)
}

// MailAddress is where a user's mail goes if the job names no address.
func MailAddress(user, domain string) string {
	local, own := SplitUser(user)
	if own != "" {
		domain = own
	}
	if strings.ContainsAny(local, `\ `) {
		local = `"` + strings.ReplaceAll(local, `\`, `\\`) + `"`
	}
	return local + "@" + domain
}

// ShortName is a host's name in lower case, without its domain.
func ShortName(host string) string {
	short, _, _ := strings.Cut(strings.ToLower(host), ".")
	return short
}
