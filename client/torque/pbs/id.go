// Package pbs holds the notation that all of the Torque commands share: job ids, error numbers and options.
package pbs

import (
	"fmt"
	"strconv"
	"strings"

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
