// Package workdump carries over the jobs that wait in Torque. An export holds them there and copies their spool files, and an import reads those.
package workdump

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gridiron/client/cli"
	"gridiron/client/render"
	"gridiron/client/torque/pbs"
	"gridiron/policy/id"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// Folder is where a dump has the work. It is laid out as server_priv is.
const Folder = "work"

// spoolFolders have the files of jobs and of arrays. With use_jobs_subdirs, those lie one level deeper.
var spoolFolders = []string{"jobs", "arrays"}

// The suffixes of the files in the spool. An array has one script, a template, and a job's file for each member that Torque has made so far.
const (
	jobSuffix      = ".JB"
	scriptSuffix   = ".SC"
	templateSuffix = ".TA"
	arraySuffix    = ".AR"
)

// The values of a job's state.
const (
	stateQueued   = 1
	stateWaiting  = 3
	stateComplete = 6
)

// holdBits is the value of Hold_Types. Torque has further bits for its own management of arrays.
type holdBits int64

const (
	userHold holdBits = 1 << iota
	operatorHold
	systemHold
	arrayHold
)

// A task is a job's file: that of a plain job, or of one member of an array.
type task struct {
	document
	id   pbs.ID
	path string
}

// waits is true of a queued job, a held one, and one whose start time has not come.
func (t task) waits() bool {
	state := t.header.number("state")
	return stateQueued <= state && state <= stateWaiting && t.attributes.text("interactive") == ""
}

func (t task) isOver() bool { return t.header.number("state") == stateComplete }

func (t task) hasRun() bool { return t.attributes.number("start_count") > 0 }

func (t task) holds() holdBits { return holdBits(t.attributes.number("Hold_Types")) }

func (t task) has(hold holdBits) bool { return t.holds()&hold != 0 }

// A job is all that the spool has under one number.
type job struct {
	number uint64
	// tasks are in ascending order.
	tasks []task
	// Only an array has a template and counts.
	template *task
	counts   fields
	script   string
	// damage says why one of its files cannot be read.
	damage error
}

type spool map[uint64]*job

func (s spool) sorted() []*job {
	return render.Map(slices.Sorted(maps.Keys(s)), func(number uint64) *job { return s[number] })
}

// eachFile visits the files in a spool that belong to a job, with its number.
func eachFile(dir string, visit func(path string, number uint64) error) error {
	for _, folder := range spoolFolders {
		if err := filepath.WalkDir(filepath.Join(dir, folder)+"/", func(path string, entry fs.DirEntry, err error) error {
			if errors.Is(err, fs.ErrNotExist) {
				return nil
			} else if err != nil {
				return fmt.Errorf("%s: %s", path, cli.Reason(err))
			}
			name := entry.Name()
			number, unnumbered := strconv.ParseUint(name[:max(0, strings.IndexAny(name, ".-["))], 10, 32)
			if unnumbered == nil && slices.Contains([]string{jobSuffix, scriptSuffix, templateSuffix, arraySuffix}, filepath.Ext(name)) {
				return visit(path, number)
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

func readSpool(dir string) (spool, error) {
	s := spool{}
	err := eachFile(dir, func(path string, number uint64) error {
		if s[number] == nil {
			s[number] = &job{number: number}
		}
		s[number].damage = cmp.Or(s[number].damage, s[number].add(path))
		return nil
	})
	for _, j := range s {
		slices.SortFunc(j.tasks, func(a, b task) int { return cmp.Compare(a.id.Task, b.id.Task) })
	}
	return s, err
}

func (j *job) add(path string) error {
	if filepath.Ext(path) == scriptSuffix {
		j.script = path
		return nil
	}
	d, err := readDocument(path)
	if err != nil || filepath.Ext(path) == arraySuffix {
		j.counts = append(j.counts, d.header...)
		return err
	}
	switch name, sound := pbs.ParseID(d.header.text("jobid")); {
	case !sound || uint64(name.Job) != j.number:
		return fmt.Errorf("%s does not describe it", path)
	case name.Array && !name.Member:
		j.template = &task{d, name, path}
	default:
		j.tasks = append(j.tasks, task{d, name, path})
	}
	return nil
}

func (j *job) isArray() bool { return len(j.tasks) > 0 && j.tasks[0].id.Member }

func (j *job) waiting() []task { return render.Filter(j.tasks, task.waits) }

// members gives all that an array was submitted with, as in 1-5,9.
func (j *job) members() (string, error) {
	if j.template == nil || j.counts == nil {
		return "", fmt.Errorf("the array lacks its %s file or its %s file", templateSuffix, arraySuffix)
	}
	request, _, _ := strings.Cut(j.template.attributes.text("job_array_request"), "%")
	return request, nil
}

// unmade gives the members that Torque has not made yet. Since version 6.1, it keeps only idle_slot_limit of them waiting.
func (j *job) unmade() (none taskset.Set) {
	members, _ := j.members() // describing the job reports these errors
	ranges, _ := pbs.ParseRanges(members)
	all, _ := taskset.New(ranges)
	if !j.isArray() || j.counts.text("highest_id_created") == "" {
		return none
	}
	made := max(id.Task(max(0, j.counts.number("highest_id_created"))), j.tasks[len(j.tasks)-1].id.Task)
	early, _ := all.Select([]*pb.Range{{Last: uint32(made), Step: 1}})
	return all.Minus(early)
}

// isGrowing reports whether Torque is about to make more members of an array, which no hold would cover.
func (j *job) isGrowing() bool {
	if j.counts.text("highest_id_created") == "" {
		return j.counts.number("number_cloned") < j.counts.number("number_jobs")
	}
	limit := j.counts.number("idle_slot_limit")
	return !j.unmade().Empty() && (limit < 0 || int64(len(j.waiting())) < limit)
}
