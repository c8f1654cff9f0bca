package pattern

import "strings"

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
