package pbs

import (
	"fmt"
	"strconv"
	"strings"

	"gridiron/policy/id"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// MalformedID is the answer to a word that ParseID does not take.
var MalformedID = Code{1, "illegally formed job identifier:"}

// IDOf names a job or a whole array.
func IDOf(job *pb.JobStatus, server string) ID {
	return ID{Job: id.Job(job.Id), Array: job.Array, Server: server}
}

// WithMember names one member of the array.
func (i ID) WithMember(task uint32) ID {
	i.Array, i.Member, i.Task = true, true, id.Task(task)
	return i
}

// At reports whether the id can be one of the server on that host.
func (i ID) At(head string) bool { return IsServer(i.Server, head) }

// IsServer reports whether a name means the server on that host. It may be cut short, as in a listing, or have a domain added.
func IsServer(name, head string) bool {
	name, head = strings.ToLower(name), strings.ToLower(head)
	return strings.HasPrefix(head, name) || strings.HasPrefix(name, head+".") || name == "localhost"
}

// ParseRanges reads the members of an array, such as 1-5,9.
func ParseRanges(text string) (ranges []*pb.Range, err error) {
	for item := range strings.SplitSeq(text, ",") {
		from, to, spans := strings.Cut(item, "-")
		if !spans {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 32)
		last, lastErr := strconv.ParseUint(to, 10, 32)
		if firstErr != nil || lastErr != nil || first > last || last > taskset.MaxTask {
			return nil, BadArray.With(fmt.Sprintf("%.100q is not a member or a rising range of them, such as 1-5", item))
		}
		ranges = append(ranges, &pb.Range{First: uint32(first), Last: uint32(last), Step: 1})
	}
	return ranges, nil
}

// HoldLetters are those of Hold_Types, by pb.Hold.
const HoldLetters = "nuos"

// ParseHolds reads any of u, o and s, or n alone for none.
func ParseHolds(text string) (holds []pb.Hold, err error) {
	if text == "n" {
		return nil, nil
	} else if text == "" || strings.Trim(text, HoldLetters[1:]) != "" {
		return nil, fmt.Errorf("illegal -h value %q: write any of u, o and s, or n", text)
	}
	for _, hold := range []pb.Hold{pb.Hold_HOLD_USER, pb.Hold_HOLD_OPERATOR, pb.Hold_HOLD_SYSTEM} {
		if strings.IndexByte(text, HoldLetters[hold]) >= 0 {
			holds = append(holds, hold)
		}
	}
	return holds, nil
}
