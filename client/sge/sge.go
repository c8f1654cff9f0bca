// Package sge holds the words and notations that several Grid Engine commands share. The commands are in the folders below.
package sge

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"gridiron/client/cli"
	"gridiron/client/reach"
	"gridiron/policy/options"
	"gridiron/proto/pb"
)

// Release is the first line of every -help. Tools read it to tell which scheduler they have.
const Release = "SGE 8.1.9"

// CommonFile is the path of one of the cluster's shared files, below an $SGE_ROOT.
func CommonFile(root, name string) string {
	return filepath.Join(root, cmp.Or(os.Getenv("SGE_CELL"), "default"), "common", name)
}

// ErrorText is an error's message. Tools tell an outage from a job that has gone by the word qmaster.
func ErrorText(err error) string {
	if reach.IsOutage(err) {
		return "unable to contact qmaster: " + err.Error()
	}
	return err.Error()
}

// Objection says where and why a job cannot run, in Grid Engine's words.
func Objection(o *pb.Obstacle) string {
	if len(o.Places) == 0 {
		return "cannot run because " + o.Reason
	}
	places := strings.Join(o.Places, ", ")
	if more := int(o.PlaceCount) - len(o.Places); more > 0 {
		places += fmt.Sprintf(" and %d more", more)
	}
	return "cannot run in " + places + " because " + o.Reason
}

// ParseSelector reads JOB or JOB.TASKS. A name may hold dots, so tasks follow only a number.
func ParseSelector(word string) (*pb.Selector, error) {
	job, tasks, _ := strings.Cut(word, ".")
	if _, err := strconv.ParseUint(job, 10, 64); err != nil || tasks == "" || strings.Trim(tasks, "0123456789-:") != "" {
		return &pb.Selector{Job: []byte(word)}, nil //nolint:nilerr // then it is a name
	}
	ranges, err := options.ParseTasks(tasks)
	return &pb.Selector{Job: []byte(job), Tasks: ranges}, err
}

// Usage is the text of -help. The layout is that of one line, with verbs for an option and its help.
func Usage(synopsis cli.Synopsis, layout string) string {
	text := fmt.Sprintf("%s\n%s\n", Release, usageLine(synopsis))
	for _, option := range synopsis.Options {
		text += fmt.Sprintf(layout, "["+strings.TrimSpace(option.Name+" "+option.Argument)+"]", option.Help)
	}
	return text
}

// Hint goes with a mistake on the command line, where Grid Engine prints all of -help. It begins as that does, for tools that look for it.
func Hint(synopsis cli.Synopsis) string {
	return fmt.Sprintf("%s; see %s -help", usageLine(synopsis), synopsis.Name)
}

func usageLine(synopsis cli.Synopsis) string {
	return strings.TrimSpace("usage: " + synopsis.Name + " [options] " + synopsis.Operands)
}
