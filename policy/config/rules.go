package config

import (
	"time"

	"gridiron/policy/calendar"
	"gridiron/policy/resource"
)

// The user sets whose members may reserve in advance, and give deadlines.
const (
	ReservationUsers = "arusers"
	DeadlineUsers    = "deadlineusers"
)

// Entitlement is what the ticket policies give a user, a project or a department.
type Entitlement struct{ FunctionalShares, OverrideTickets float64 }

// Subordinate is a queue that is suspended on a host while another is busy there.
type Subordinate struct {
	Queue string
	// Threshold is how many of the other's slots must be in use; 0 means all of them.
	Threshold int
}

// CalendarState is what a calendar does to its queues.
type CalendarState = calendar.State

// A later state outranks an earlier one.
const (
	Open      = calendar.Open
	Closed    = calendar.Closed
	Suspended = calendar.Suspended
)

// Calendar opens and closes queues by the clock, in the zone of the times that it is given.
type Calendar interface {
	At(t time.Time) CalendarState
	// OpenThroughout reports whether it is Open from the one time up to the other.
	OpenThroughout(from, until time.Time) bool
}

// Checkpoint is a checkpoint environment, for jobs that save their own work.
type Checkpoint struct {
	Name, Directory string
	Signal          uint32
	// When are the letters of its "when": m for a signal at intervals, x to
	// move on suspension, r to start again if its host is lost.
	When string
}

// ShareNode is a node of the share tree. Its name is a project's, a user's,
// DefaultLeaf, or just a label.
type ShareNode struct {
	Name     string
	Shares   float64
	Children []*ShareNode
}

// DefaultLeaf gives its shares to each user who has no leaf of their own beside it.
const DefaultLeaf = "default"

// QuotaSet is a list of rules, of which the first that matches counts.
type QuotaSet struct {
	Name  string
	Rules []*QuotaRule
}

// QuotaRule limits the slots that pass all of its filters.
type QuotaRule struct {
	// Label is SET/NAME, or SET/N for the Nth rule if that has no name.
	Label                                        string
	Users, Projects, Environments, Queues, Hosts QuotaFilter
	Limits                                       []QuotaLimit
}

// QuotaFilter is a list of wildcards. For users, @NAME is a user set, and for hosts a host group.
// The zero value lets everything pass.
type QuotaFilter struct {
	// Text is the list as written, without its braces.
	Text             string
	Include, Exclude []string
	// Each counts every one that passes by itself, as braces do.
	Each bool
}

// QuotaLimit bounds one resource.
type QuotaLimit struct {
	*resource.Definition
	Value resource.Value
	// Scale, if it is not nil, is a host's resource that Value is multiplied by, as in $num_proc*2.
	Scale *resource.Definition
}
