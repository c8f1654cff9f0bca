package admission

import "gridiron/policy/reslist"

// checkTimeWarning tells the submitter if the signal that the job asks for will not come.
func (c *Candidate) checkTimeWarning() error {
	list := reslist.Of(c.spec)
	warning, err := list.TimeWarning()
	switch limit := c.request.TimeLimit(); {
	case err != nil:
		c.warn("the resource signal has no effect: %v", err)
	case warning == nil || len(c.job.Runs) > 0:
	case limit == 0:
		c.warn("the resource signal has no effect unless the job has a walltime")
	case limit <= warning.Before.AsDuration():
		c.warn("the resource signal has no effect, since its time is not less than the walltime")
	}
	return nil
}
