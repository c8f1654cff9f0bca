// Package pattern matches the names of users, hosts and queues against wildcards, and against
// Boolean expressions of wildcards, such as "node[12]*|!(gpu*&*-old)".
package pattern

import (
	"fmt"
	"path"
	"regexp"
	"strings"
	"sync"
)

// MaxLength bounds an expression, and with it the depth of its nesting.
const MaxLength = 16 << 10

// Glob matches text against *, ? and [...]. A malformed pattern matches only itself.
func Glob(pattern, text string) bool {
	if pattern == text {
		return true
	}
	if !strings.ContainsAny(pattern, "*?[") {
		return Unescape(pattern) == text // the backslash in a name such as AD\ann escapes nothing
	}
	// A slash is an ordinary character here, and a class is negated as in the shell.
	matched, _ := path.Match(shellClass.Replace(pattern), strings.ReplaceAll(text, "/", "\x00"))
	return matched
}

var shellClass = strings.NewReplacer("/", "\x00", "[!", "[^")

// Plain reports whether text has no wildcard, operator or escape.
func Plain(text string) bool {
	return !strings.ContainsAny(text, "*?[|&!()") && !strings.Contains(text, escapedBlank)
}

// Expression is a parsed pattern. It calls matches for its wildcards, and combines the results.
type Expression func(matches func(wildcard string) bool) bool

func (e Expression) Match(text string) bool {
	return e(func(wildcard string) bool { return Glob(wildcard, text) })
}

// Parse reads wildcards joined by ! (not), & (and), | (or) and parentheses.
func Parse(text string) (Expression, error) {
	if len(text) > MaxLength {
		return nil, fmt.Errorf("a pattern may have at most %d bytes", MaxLength)
	}
	p := parser{rest: text}
	expression := p.or()
	if p.malformed || p.rest != "" {
		return nil, fmt.Errorf("%q is not a valid pattern", text)
	}
	return expression, nil
}

type parser struct {
	rest      string
	malformed bool
}

func (p *parser) take(operator string) bool {
	rest, found := strings.CutPrefix(strings.TrimLeft(p.rest, " "), operator)
	p.rest = strings.TrimLeft(rest, " ")
	return found
}

func (p *parser) or() Expression {
	left := p.and()
	if !p.take("|") {
		return left
	}
	right := p.or()
	return func(matches func(string) bool) bool { return left(matches) || right(matches) }
}

func (p *parser) and() Expression {
	left := p.operand()
	if !p.take("&") {
		return left
	}
	right := p.and()
	return func(matches func(string) bool) bool { return left(matches) && right(matches) }
}

func (p *parser) operand() Expression {
	if p.take("!") {
		inner := p.operand()
		return func(matches func(string) bool) bool { return !inner(matches) }
	}
	if p.take("(") {
		inner := p.or()
		p.malformed = !p.take(")") || p.malformed
		return inner
	}
	end, inClass := 0, false
	for ; end < len(p.rest) && (inClass || !strings.ContainsRune("|&!()", rune(p.rest[end]))); end++ {
		inClass = p.rest[end] == '[' || inClass && p.rest[end] != ']'
	}
	wildcard := strings.TrimRight(p.rest[:end], " ")
	p.rest = p.rest[end:]
	p.malformed = p.malformed || wildcard == "" || inClass
	return func(matches func(string) bool) bool { return matches(wildcard) }
}

// LazyRegexp compiles an expression at its first use. Compiling them all at start-up would take a sixth of a submit's time.
func LazyRegexp(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
