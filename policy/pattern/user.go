package pattern

import (
	"strings"
)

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
