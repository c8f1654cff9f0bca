package contain

import "time"

const (
	// The work may take one part in paceFactor of the time, and paceCredit more than that in all.
	paceFactor = 25
	paceCredit = time.Second
)

// Pace bounds the time that goes into work whose cost grows with the run.
type Pace struct {
	// paidUntil is the time up to which the work so far has used its share.
	paidUntil time.Time
}

// Do calls work unless that has had more than its share, and reports whether it did.
func (p *Pace) Do(work func()) bool {
	if time.Until(p.paidUntil) > paceFactor*paceCredit {
		return false
	}
	began := time.Now()
	work()
	p.paidUntil = began.Add(max(0, p.paidUntil.Sub(began)) + paceFactor*time.Since(began))
	return true
}
