package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"time"
)

// env is what every part of one seed's world shares: its random numbers, its clock, its rules and its trace.
type env struct {
	random *rand.Rand
	now    time.Time
	// harsh allows what may rightly cost a job its run: reboots, dead shepherds and deletions. Without it, nothing may.
	harsh bool
	// reschedules is set in some harsh worlds, where the site has set reschedule_unknown.
	reschedules bool

	steps    int
	happened eventCounts
	trace    io.Writer
}

func (e *env) say(format string, args ...any) {
	if e.trace != nil {
		fmt.Fprintf(e.trace, "%4d  %s\n", e.steps, fmt.Sprintf(format, args...))
	}
}

// chance is true once in so many calls.
func (e *env) chance(in int) bool { return e.random.IntN(in) == 0 }

func pick[T any](e *env, among []T) T { return among[e.random.IntN(len(among))] }

// withOne calls do for a random one of those that fit, and reports whether there was one.
func withOne[T any](e *env, among []T, fits func(T) bool, do func(T)) bool {
	if len(among) == 0 {
		return false
	}
	for i, from := 0, e.random.IntN(len(among)); i < len(among); i++ {
		if one := among[(from+i)%len(among)]; fits(one) {
			do(one)
			return true
		}
	}
	return false
}

// violation is what a failed check panics with.
type violation string

func require(holds bool, format string, args ...any) {
	if !holds {
		panic(violation(fmt.Sprintf(format, args...)))
	}
}

func must[T any](value T, err error) T {
	require(err == nil, "%v", err)
	return value
}
