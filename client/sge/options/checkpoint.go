package options

import (
	"errors"
	"strings"

	syntax "gridiron/policy/options"
	"gridiron/proto/pb"
)

func (r *Request) checkpointing() *pb.Checkpointing {
	if r.Spec.Checkpointing == nil {
		r.Spec.Checkpointing = new(pb.Checkpointing)
	}
	return r.Spec.Checkpointing
}

func setCheckpoint(r *Request, value string) (err error) {
	if strings.EqualFold(value, "NONE") {
		r.Spec.Checkpointing = nil
		return nil
	}
	r.checkpointing().Environment, err = parseText(value)
	return err
}

func setOccasions(r *Request, value string) (err error) {
	switch {
	case value == "n":
		r.checkpointing().Occasions = new("")
	case value != "" && strings.Trim(value, "smxr") == "":
		if strings.Contains(value, "s") {
			r.Warn("-c s has no effect: jobs run on while their host's daemon is down")
		}
		r.checkpointing().Occasions = &value
	default:
		if r.checkpointing().Interval, err = syntax.ParseDuration(value); err != nil {
			return errors.New("write n, some of the letters s, m, x and r, or an interval such as 1:30:00")
		}
	}
	return nil
}

// Settle checks what can be judged only once every source is in.
func (r *Request) Settle() error {
	c := r.Spec.Checkpointing
	switch {
	case c == nil || c.Environment != "":
	case c.GetOccasions() != "" || c.Interval != nil:
		return errors.New("-c needs a checkpoint environment: name one with -ckpt")
	default:
		r.Spec.Checkpointing = nil
	}
	return nil
}
