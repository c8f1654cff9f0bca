package contain

import "time"

const (
	// A measurement may take one part in paceFactor of the time, and paceCredit more than that in all.
	paceFactor = 25
	paceCredit = time.Second
)

// pace bounds the time that goes into a measurement whose cost grows with the run.
type pace struct {
	// paidUntil is the time up to which the work so far has used its share.
	paidUntil time.Time
}

// do calls work unless that has had more than its share, and reports whether it did.
func (p *pace) do(work func()) bool {
	if time.Until(p.paidUntil) > paceFactor*paceCredit {
		return false
	}
	began := time.Now()
	work()
	p.paidUntil = began.Add(max(0, p.paidUntil.Sub(began)) + paceFactor*time.Since(began))
	return true
}
