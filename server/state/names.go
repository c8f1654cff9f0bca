package state

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/btree"

	"gridiron/policy/id"
	"gridiron/policy/pattern"
)

// JobNumber reads a word of digits, which always means a number and never a name.
func JobNumber(word string) (id.Job, bool) {
	number, _ := strconv.ParseUint(word, 10, 64) // a number that is too large to read is no job's either
	return id.Job(number), word != "" && strings.Trim(word, "0123456789") == ""
}

// MatchesAny tests a name against some wildcards.
func MatchesAny(wildcards []string, name string) bool {
	return slices.ContainsFunc(wildcards, func(wildcard string) bool { return pattern.Glob(wildcard, name) })
}

// Named reports whether a job's name fits a wildcard. An empty one fits all.
func (j *Job) Named(wildcard string) bool {
	return wildcard == "" || pattern.Glob(wildcard, string(j.Name))
}

func ByNumber(a, b *Job) int { return cmp.Compare(a.ID, b.ID) }

// Find gives the job with a number, whoever owns it, or else the users' jobs that fit a name. It leaves out jobs that have left.
func (s *State) Find(word string, users []string) []*Job { return s.names.find(&s.Jobs, word, users) }

// FindRemembered is Find for the jobs that have left.
func (s *State) FindRemembered(word string, users []string) []*Job {
	return s.rememberedNames.find(&s.Remembered, word, users)
}

// nameIndex has each owner's jobs in the order of their names, so that a look-up reads only the names that begin like its wildcard.
// One tree for all of an owner's names costs a pointer for each job, however many names there are.
type nameIndex map[string]*btree.BTreeG[*Job]

func byName(a, b *Job) bool { return cmp.Or(bytes.Compare(a.Name, b.Name), ByNumber(a, b)) < 0 }

func (n nameIndex) add(job *Job) {
	if n[job.Owner.Name] == nil {
		n[job.Owner.Name] = btree.NewBTreeGOptions(byName, btree.Options{NoLocks: true})
	}
	n[job.Owner.Name].Load(job) // this is Set, but quicker for a job that sorts last
}

func (n nameIndex) remove(job *Job) {
	n[job.Owner.Name].Delete(job)
	if n[job.Owner.Name].Len() == 0 {
		delete(n, job.Owner.Name)
	}
}

func (n nameIndex) find(byNumber *btree.Map[id.Job, *Job], word string, users []string) (jobs []*Job) {
	if number, numeric := JobNumber(word); numeric {
		if job, found := byNumber.Get(number); found {
			return []*Job{job}
		}
		return nil
	}
	if len(users) == 1 && pattern.Plain(users[0]) {
		jobs = n.appendNamed(jobs, users[0], word)
	} else {
		for owner := range n {
			if MatchesAny(users, owner) {
				jobs = n.appendNamed(jobs, owner, word)
			}
		}
	}
	slices.SortFunc(jobs, ByNumber)
	return jobs
}

func (n nameIndex) appendNamed(jobs []*Job, owner, wildcard string) []*Job {
	if n[owner] == nil {
		return jobs
	}
	prefix, candidate := []byte(wildcard), bytes.Equal
	if special := strings.IndexAny(wildcard, `*?[\`); special >= 0 || wildcard == "" {
		prefix, candidate = prefix[:max(special, 0)], bytes.HasPrefix
	}
	n[owner].Ascend(&Job{definition: definition{Name: prefix}}, func(job *Job) bool {
		if job.Named(wildcard) {
			jobs = append(jobs, job)
		}
		return candidate(job.Name, prefix)
	})
	return jobs
}
