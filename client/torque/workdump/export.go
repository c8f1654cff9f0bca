package workdump

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gridiron/client/cli"
	"gridiron/client/render"
	"gridiron/client/torque/pbs"
	"gridiron/execd/host/hostfs"
)

const (
	// heldFile lies in server_priv, and lists the jobs and members that exports have put on hold, as qrls takes them.
	// It tells those holds from the ones that the site has set, which the jobs keep.
	heldFile = "gridiron-held"
	// takenFile is a dump's copy of that list. It is there only if the export has taken the jobs.
	takenFile = "taken"
)

// A holdList is what a heldFile says.
type holdList map[pbs.ID]bool

func readHoldList(path string) (holdList, error) {
	list := holdList{}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return list, nil
	}
	return list, cli.EachLine(path, func(line string) error {
		name, sound := pbs.ParseID(line)
		if !sound {
			return fmt.Errorf("%.60q is not a job's id", line)
		}
		list[name] = true
		return nil
	})
}

func (l holdList) write(path string) error {
	names := slices.SortedFunc(maps.Keys(l), func(a, b pbs.ID) int { return cmp.Or(cmp.Compare(a.Job, b.Job), cmp.Compare(a.Task, b.Task)) })
	return hostfs.ReplaceFile(path, []byte(strings.Join(append(render.Map(names, pbs.ID.String), ""), "\n")))
}

// Server is a running Torque.
type Server struct {
	// Spool is its server_priv.
	Spool string
	// Run calls one of its commands.
	Run func(ctx context.Context, program string, args ...string) ([]byte, error)
}

// Export copies the jobs into a dump. With take, it first has Torque hold those that wait.
func (s Server) Export(ctx context.Context, dump string, take bool) (warnings []string, _ error) {
	dir := filepath.Join(dump, Folder)
	jobs, err := s.copySpool(ctx, dir)
	if err != nil {
		return nil, err
	}
	for _, j := range jobs.sorted() {
		if j.damage != nil && take {
			return nil, fmt.Errorf("no job is taken, since job %d cannot be read: %s", j.number, strings.Replace(j.damage.Error(), dir, s.Spool, 1))
		}
	}
	if !take {
		return nil, nil
	}
	warnings, err = s.take(ctx, dir, jobs)
	if err != nil {
		err = fmt.Errorf("%w\nSome jobs may be held now, and the next export takes them. To give them back before any import: xargs qrls -h o <%[2]s && rm %[2]s",
			err, filepath.Join(s.Spool, heldFile))
	}
	return warnings, err
}

// copySpool makes dir a fresh copy of the spool, which only its owner may open, and reads that.
func (s Server) copySpool(ctx context.Context, dir string) (spool, error) {
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
		return nil, err
	}
	if err := eachFile(s.Spool, func(path string, _ uint64) error {
		content, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			return nil // the job has left
		}
		folder := filepath.Join(dir, render.IfElse(filepath.Ext(path) == arraySuffix, "arrays", "jobs"))
		return cmp.Or(err, os.MkdirAll(folder, 0o700), os.WriteFile(filepath.Join(folder, filepath.Base(path)), content, 0o600))
	}); err != nil {
		return nil, err
	}
	listing, err := s.Run(ctx, "qstat", "-f", "-x", "-t")
	if err := cmp.Or(err, os.WriteFile(filepath.Join(dir, listingFile), listing, 0o600)); err != nil {
		return nil, err
	}
	return readSpool(dir)
}

// take sets operator holds. A system hold would not do, since Torque lifts that when a job's dependencies are met.
func (s Server) take(ctx context.Context, dir string, jobs spool) (warnings []string, _ error) {
	listPath := filepath.Join(s.Spool, heldFile)
	ours, err := readHoldList(listPath)
	if err != nil {
		return nil, err
	}
	fresh := holdList{}
	for _, j := range jobs.sorted() {
		free, returned := j.toHold(ours)
		for _, t := range free {
			fresh[t.id], ours[t.id] = true, true
		}
		for _, t := range returned {
			warnings = append(warnings, fmt.Sprintf("%s has come back to waiting since its array was taken; let Torque run it, or submit it again", t.id))
		}
	}
	// The list comes first, so that no hold is ever missing from it.
	if err := ours.write(listPath); err != nil {
		return nil, err
	}
	// qhold also fails for a job that has just left, so the files are the judge. They also show that a hold will outlast a restart.
	refusal := s.change(ctx, "qhold", fresh)
	if jobs, err = s.copySpool(ctx, dir); err != nil {
		return nil, err
	}
	started := maps.Clone(fresh)
	for _, j := range jobs.sorted() {
		for _, t := range j.waiting() {
			if fresh[t.id] && !t.has(operatorHold) {
				return nil, errors.Join(fmt.Errorf("qhold has not held %s", t.id), refusal)
			}
			delete(started, t.id)
		}
	}
	// A job that started just before its hold must be free to start again.
	if err := s.change(ctx, "qrls", started); err != nil {
		warnings = append(warnings, err.Error())
	}
	maps.DeleteFunc(ours, func(name pbs.ID, _ bool) bool { return started[name] })
	return warnings, cmp.Or(ours.write(listPath), ours.write(filepath.Join(dir, takenFile)))
}

// toHold gives the waiting tasks that lack an operator hold. An array is taken once, and an import may have had it since.
// So a member that ran then, and has returned to waiting, remains Torque's.
func (j *job) toHold(ours holdList) (free, returned []task) {
	takenBefore := slices.ContainsFunc(j.tasks, func(t task) bool { return ours[t.id] && t.has(operatorHold) })
	for _, t := range j.waiting() {
		switch {
		case t.has(operatorHold):
		case takenBefore && !ours[t.id] && t.hasRun():
			returned = append(returned, t)
		default:
			free = append(free, t)
		}
	}
	return free, returned
}

// change sets or releases operator holds, and gives the first failure.
func (s Server) change(ctx context.Context, program string, list holdList) (failure error) {
	const perCall = 200
	for names := range slices.Chunk(render.Map(slices.Collect(maps.Keys(list)), pbs.ID.String), perCall) {
		_, err := s.Run(ctx, program, append([]string{"-h", "o"}, names...)...)
		failure = cmp.Or(failure, err)
	}
	return failure
}
