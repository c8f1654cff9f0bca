package options

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// The values of -ckpt and -c, for users and for verifiers.

func (r *Request) checkpointing() *pb.Checkpointing {
	if r.Spec.Checkpointing == nil {
		r.Spec.Checkpointing = new(pb.Checkpointing)
	}
	return r.Spec.Checkpointing
}

func readCheckpoint(r *Request, value string) (err error) {
	if strings.EqualFold(value, "NONE") {
		r.Spec.Checkpointing = nil
		return nil
	}
	r.checkpointing().Environment, err = parseText(value)
	return err
}

func readOccasions(r *Request, value string) (err error) {
	switch {
	case value == "n":
		r.checkpointing().Occasions = new("")
	case value != "" && strings.Trim(value, "smxr") == "":
		if strings.Contains(value, "s") {
			r.Warn("-c s has no effect: jobs run on while their host's daemon is down")
		}
		r.checkpointing().Occasions = &value
	default:
		if r.checkpointing().Interval, err = ParseDuration(value); err != nil {
			return errors.New("write n, some of the letters s, m, x and r, or an interval such as 1:30:00")
		}
	}
	return nil
}

// Finish checks what can be judged only once every source is in.
func (r *Request) Finish() error {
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

var checkpointGroup = &Parameter{[]string{"ckpt", "c_occasion", "c_interval"}, tellCheckpointing, correctCheckpointing}

func tellCheckpointing(r *Request, tell func(name, value string)) {
	c := r.Spec.Checkpointing
	seconds := c.GetInterval().GetSeconds()
	tell("ckpt", c.GetEnvironment())
	tell("c_occasion", c.GetOccasions())
	tell("c_interval", when(seconds > 0, fmt.Sprintf("%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)))
}

func correctCheckpointing(r *Request, v Values) error {
	r.Spec.Checkpointing = nil
	if v["ckpt"] == "" {
		return nil
	}
	c := &pb.Checkpointing{Environment: v["ckpt"]}
	if occasions := v["c_occasion"]; strings.Trim(occasions, "nsmxr") != "" {
		return notA(occasions, "made of n, s, m, x and r")
	} else if occasions != "" {
		c.Occasions = &occasions
	}
	if v["c_interval"] != "" {
		interval, err := resource.Time.Parse(v["c_interval"])
		if err != nil || interval.Number > math.MaxInt32 {
			return notA(v["c_interval"], "a time")
		}
		c.Interval = durationpb.New(time.Duration(interval.Number) * time.Second)
	}
	r.Spec.Checkpointing = c
	return nil
}
