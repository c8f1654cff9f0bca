package config

import (
	"fmt"
	"math"
	"strings"

	"gridiron/policy/resource"
)

// Storage is an amount of what the server keeps for a user's jobs. As a bound, 0 stands for any amount.
type Storage struct {
	Jobs int64
	// Bytes are those of scripts, variables and descriptions. Oversize are the ones among them by which an item is larger than is usual.
	Bytes, Oversize int64
}

// The names of the bounds in qmaster_params.
const (
	MaxUserJobs     = "MAX_USER_JOBS"
	MaxUserBytes    = "MAX_USER_BYTES"
	MaxUserOversize = "MAX_USER_OVERSIZE"
)

// defaultStorage has room for a million jobs, or for 100,000 with a script and variables of their own, twice over.
// Large items would fill that in seconds, so they meet a lower bound first.
var defaultStorage = Storage{Jobs: 2_000_000, Bytes: 2 << 30, Oversize: 256 << 20}

// Plus adds another amount so many times.
func (s Storage) Plus(other Storage, times int) Storage {
	n := int64(times)
	return Storage{s.Jobs + n*other.Jobs, s.Bytes + n*other.Bytes, s.Oversize + n*other.Oversize}
}

// set takes an item of qmaster_params, and reports whether it is one of the bounds.
func (s *Storage) set(c *compiler, name, value string) (known bool, err error) {
	switch strings.ToUpper(name) {
	case MaxUserJobs:
		var jobs int
		err = count(&jobs).set(c, value)
		s.Jobs = int64(jobs)
	case MaxUserBytes:
		s.Bytes, err = parseBytes(value)
	case MaxUserOversize:
		s.Oversize, err = parseBytes(value)
	default:
		return false, nil
	}
	return true, err
}

func parseBytes(text string) (int64, error) {
	size, err := resource.Memory.Parse(text)
	if err != nil || size.Number < 0 || size.Number > 1<<60 {
		return 0, fmt.Errorf("%q is not a size such as 4G, or 0 for any", text)
	}
	return int64(math.Ceil(size.Number)), nil
}
