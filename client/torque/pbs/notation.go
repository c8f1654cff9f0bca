// Package pbs holds the notation that all of the Torque commands share: job ids, error numbers and options.
package pbs

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"gridiron/policy/id"
	"gridiron/policy/pattern"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// ID names a job, a whole array, or one member.
type ID struct {
	Job id.Job
	// Array is set if the id has brackets, and Member if those hold a number.
	Array, Member bool
	Task          id.Task
	// Server is empty where it was left out.
	Server string
}

var idForm = pattern.LazyRegexp(`^(\d{1,18})(\[(\d{0,9})\])?(?:\.([\w.-]+))?(?:@[\w.:-]+)?$`)

// ParseID reads 7, 7.head, 7.head@head, 7[] and 7[2].head.
func ParseID(text string) (ID, bool) {
	parts := idForm().FindStringSubmatch(text)
	if parts == nil {
		return ID{}, false
	}
	job, _ := strconv.ParseUint(parts[1], 10, 64)
	task, _ := strconv.ParseUint(parts[3], 10, 32)
	return ID{id.Job(job), parts[2] != "", parts[3] != "", id.Task(task), parts[4]}, true
}

func (i ID) String() string {
	text := fmt.Sprint(i.Job)
	if i.Member {
		text += fmt.Sprintf("[%d]", i.Task)
	} else if i.Array {
		text += "[]"
	}
	if i.Server != "" {
		text += "." + i.Server
	}
	return text
}

// Number is the job's number, as requests take it.
func (i ID) Number() []byte { return fmt.Append(nil, i.Job) }

// Selector picks what the id names.
func (i ID) Selector() *pb.Selector {
	selector := &pb.Selector{Job: i.Number()}
	if i.Member {
		selector.Tasks = []*pb.Range{taskset.Single(uint32(i.Task))}
	}
	return selector
}

// MalformedID is the error for a word that ParseID does not take.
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

// At reports whether the id can belong to the server on the host head.
func (i ID) At(head string) bool { return IsServer(i.Server, head) }

// IsServer reports whether a name means the server on the host head. The name may be cut short, as in a listing, or have a domain added.
func IsServer(name, head string) bool {
	name, head = strings.ToLower(name), strings.ToLower(head)
	return strings.HasPrefix(head, name) || strings.HasPrefix(name, head+".") || name == "localhost"
}

// ParseTime reads [[[[CC]YY]MM]DD]hhmm[.SS], and fills in what is left out so as to give the next such time.
// If the day is given, the result may be earlier today.
func ParseTime(value string, now time.Time) (time.Time, error) {
	const layout = "200601021504.05"
	digits, seconds, exact := strings.Cut(value, ".")
	if !exact {
		seconds = "00"
	}
	missing := len("CCYYMMDDhhmm") - len(digits)
	year, month, day := now.Date()
	today := time.Date(year, month, day, 0, 0, 0, 0, now.Location())
	// A day may be lacking in the next month, and February the 29th for eight years.
	for ahead := 0; ahead <= 8 && missing >= 0 && missing <= len("CCYYMMDD") && missing%2 == 0; ahead++ {
		base, earliest := today, time.Time{}
		switch missing {
		case len("CCYY"):
			base, earliest = today.AddDate(ahead, 0, 0), today
		case len("CCYYMM"):
			base, earliest = today.AddDate(0, ahead, 1-day), today
		case len("CCYYMMDD"):
			base, earliest = today.AddDate(0, 0, ahead), now.Truncate(time.Minute)
		}
		start, err := time.ParseInLocation(layout, base.Format(layout)[:missing]+digits+"."+seconds, now.Location())
		if err == nil && !start.Before(earliest) {
			return start, nil
		}
	}
	return time.Time{}, errors.New("write a time as [[[[CC]YY]MM]DD]hhmm[.SS]")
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

// HoldLetters are the letters of Hold_Types, indexed by pb.Hold.
const HoldLetters = "nuos"

// ParseHolds reads any of u, o and s, or n alone for none.
func ParseHolds(text string) (holds []pb.Hold, err error) {
	if text == "n" {
		return nil, nil
	} else if text == "" || strings.Trim(text, HoldLetters[1:]) != "" {
		return nil, fmt.Errorf("illegal -h value %q: write any of u, o and s, or n", text)
	}
	all := []pb.Hold{pb.Hold_HOLD_USER, pb.Hold_HOLD_OPERATOR, pb.Hold_HOLD_SYSTEM}
	return slices.DeleteFunc(all, func(hold pb.Hold) bool { return strings.IndexByte(text, HoldLetters[hold]) < 0 }), nil
}
